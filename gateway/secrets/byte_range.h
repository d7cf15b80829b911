/*
 * Serves range requests without letting a guest read a secret in pieces. The origin is asked for a
 * margin on both sides of the range, wide enough to show any secret that touches it. The margins
 * are cut off again once the secrets have been masked.
 */
#pragma once

#include "lib/net/http_message.h"

/* Initialize it to all zeros. */
struct byte_range {
    int64_t margin;

    /* What the guest asked for: `first` to `last`, or else the final `suffix` bytes. */
    bool requested;
    int64_t first, last, suffix;

    /* What to do with the rest of the body, if `trims` is set. */
    bool trims;
    int64_t to_skip, to_keep, to_receive;
};

/* Widens the range of a GET or HEAD, or removes it if it is not a single valid one. */
void byte_range_widen(struct byte_range *range, struct http_message *request, int64_t margin);
/* If the response is partial, makes its head describe the part that is safe to pass on. */
int byte_range_narrow(struct byte_range *range, struct http_message *response, struct error *err)
    MUST_CHECK;
/* Cuts the next part of the body down to that. Fails if the body's length is not as announced. */
int byte_range_trim(struct byte_range *range, struct buffer *part, bool is_last, struct error *err)
    MUST_CHECK;
