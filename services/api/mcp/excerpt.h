/* Shortens long output for a model. It keeps the start and the end, and marks what was omitted. */
#pragma once

#include "lib/buffer.h"

#define AUTO_EXCERPT AUTO(excerpt_done)
#define EXCERPT_SIZE ((size_t)KIB(16))

/* All zeros is empty. */
struct excerpt {
    struct buffer start, end;
    int64_t omitted;
};

void excerpt_add(struct excerpt *excerpt, struct bytes data);
void excerpt_add_text(struct excerpt *excerpt, const char *text);
/* Returns the text, which the caller frees. It may not be valid UTF-8. */
char *excerpt_text(const struct excerpt *excerpt);
void excerpt_done(struct excerpt *excerpt);
