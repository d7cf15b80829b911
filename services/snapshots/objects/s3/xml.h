/* Parses the XML responses of S3 and STS, using Expat. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"

typedef void xml_visitor(void *context, const char *name, const char *text);

/*
 * Calls `visit` at the end of each element, with its text if it has no children. Returns whether
 * the document is well formed.
 */
bool xml_visit(struct bytes document, xml_visitor *visit, void *context);
/* Returns the text of the first element with that name, or NULL. The caller frees it. */
char *xml_find(struct bytes document, const char *name);
/*
 * Parses a time such as 2026-01-02T03:04:05.678Z, rounding down to whole seconds as HTTP headers
 * do. Returns a negative number if `text` is NULL or not a time.
 */
int64_t xml_time_us(const char *text);
