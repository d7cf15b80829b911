/*
 * Replaces secrets with asterisks in what an origin sends to the guest. Lengths do not change, so
 * the message's framing stays valid.
 */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/list.h"

/* All zeros is a redactor without secrets, which changes nothing. */
struct redactor {
    struct list secrets;
    struct buffer withheld; /* the end of the previous part, which may begin a secret */
    size_t pending_mask;    /* how many of those bytes belong to a secret that was already found */
};

/* The secret must not be empty or contain a control character. It is copied. */
void redactor_add(struct redactor *redactor, const char *secret);
void redactor_done(struct redactor *redactor);

/* Redacts data that is not part of a stream, such as a response's head. */
void redact_whole(const struct redactor *redactor, struct buffer *bytes);
/*
 * Redacts the next part of a stream. Bytes at its end that could begin a secret are withheld, and
 * put before the next part. How many depends only on the secret's length and character class, never
 * on its bytes. Otherwise a guest could have the origin echo a guess, and learn from the delay how
 * much of the guess was right.
 */
void redact_part(struct redactor *redactor, struct buffer *part, bool is_last);
