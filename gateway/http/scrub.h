/* Blanking secrets out of what an origin sends. Lengths stay as they are, and so does framing. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/list.h"

/* All zeros knows no secret, and changes nothing. */
struct scrubber {
    struct list secrets;
    struct buffer held;
    size_t owed; /* how many of the held bytes belong to a secret that has been found */
};

/* A secret is not empty, and has no control character. */
void scrubber_add(struct scrubber *scrubber, const char *secret);
void scrubber_done(struct scrubber *scrubber);

/* For bytes that are complete in themselves. */
void scrub_whole(const struct scrubber *scrubber, struct buffer *bytes);
/*
 * For the next part of a stream. An end that could be a secret's start moves to the part after.
 * That is judged by the secret's length and kind, never by its bytes: a guest can have an origin
 * echo a guess, and would see how much of that was held back.
 */
void scrub_part(struct scrubber *scrubber, struct buffer *part, bool is_last);
