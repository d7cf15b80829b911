/* The XML that S3 and STS answer in, by Expat. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"

typedef void xml_visitor(void *context, const char *name, const char *text);

/* Visits each element as it ends, with its text if it has no children. False unless well formed. */
bool xml_visit(struct bytes document, xml_visitor *visit, void *context);
/* The text of the first element of that name, for the caller to free; or NULL. */
char *xml_find(struct bytes document, const char *name);
/* Of a time such as 2026-01-02T03:04:05.678Z, in whole seconds as HTTP has it; or negative. */
int64_t xml_time_us(const char *text);
