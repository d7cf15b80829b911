/* One HTTP request and its answer, on a connection that is kept. Blocks; for any thread. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/list.h"

#define AUTO_ANSWER AUTO(answer_done)

struct exchange {
    const char *method, *url;
    const struct list *headers; /* of "Name: value"; may be NULL */
    struct bytes body;
    size_t limit;       /* of the answer's body */
    bool without_proxy; /* whatever the environment says */
};

struct answer {
    long status;
    struct buffer body;
    int64_t modified_us; /* negative if it does not say */
    char region[64];     /* the bucket's, or empty if it does not say */
};

void exchanges_set_up(void);
/* Fails with -EFBIG past the limit, and with -ENOTCONN if there is no whole answer. */
int exchange_run(struct exchange exchange, struct answer *answer, struct error *err) MUST_CHECK;
void answer_done(struct answer *answer);

/* Appends the text as one component of a URL. */
void url_append_escaped(struct buffer *url, const char *text);
