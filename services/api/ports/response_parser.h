/* Reading the HTTP answer of a service in a guest. */
#pragma once

#include <http_parser.h>

#include "services/api/http/request.h"

#define AUTO_ANSWER AUTO(answer_done)

/* As far as it has been read. The caller consumes `body`. */
struct answer {
    http_parser parser;
    bool is_to_head, has_head, is_whole;
    int64_t length;
    struct buffer name, value;
    bool in_value;
    json_t *headers; /* [name, value] */
    struct buffer body;
};

void answer_begin(struct answer *answer, bool is_to_head);
/* Waits for more of it. An answer that is broken or cut short refuses the request. */
int answer_read_more(struct answer *answer, struct request *request, struct stream *guest,
                     struct error *err) MUST_CHECK;
void answer_done(struct answer *answer);
