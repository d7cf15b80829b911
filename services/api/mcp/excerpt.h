/* As much of a long output as a model can use: its start and its end, with the cut marked. */
#pragma once

#include "lib/buffer.h"

#define AUTO_EXCERPT AUTO(excerpt_done)
#define EXCERPT_SIZE ((size_t)KIB(16))

/* All zeros is empty. */
struct excerpt {
    struct buffer start, end;
    int64_t cut;
};

void excerpt_add(struct excerpt *excerpt, struct bytes data);
void excerpt_add_text(struct excerpt *excerpt, const char *text);
/* For the caller to free. It may not be valid UTF-8. */
char *excerpt_text(const struct excerpt *excerpt);
void excerpt_done(struct excerpt *excerpt);
