/*
 * A buffered stream on a non-blocking descriptor, which fibers use as if it were blocking. One
 * fiber may read while another writes.
 */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/clock.h"
#include "lib/error.h"

#define AUTO_STREAM AUTO(release_stream)

struct stream;

/* A layer between a stream and its descriptor, such as TLS. */
struct transport {
    int (*fill)(struct stream *stream, bool *ended, struct error *err);
    int (*write)(struct stream *stream, const void *data, size_t length, struct error *err);
    void (*finish)(struct stream *stream); /* signals the end of the output to the peer */
    void (*free)(void *session);
};

struct stream {
    int fd;
    struct buffer input;               /* read and not yet consumed */
    int64_t deadline;                  /* applies to every wait; initially NO_DEADLINE */
    const struct transport *transport; /* NULL for none */
    void *session;                     /* the transport's state */
};

/* Takes ownership of the descriptor. */
struct stream *stream_new(int fd);
void stream_free(struct stream *stream);
void release_stream(struct stream **stream);

/*
 * Waits for at least one more byte and appends what has arrived to `input`. At the end of the
 * stream, adds nothing and sets `*ended`.
 */
int stream_fill(struct stream *stream, bool *ended, struct error *err) MUST_CHECK;
/* Like stream_fill, but the end of the stream is the error -ECONNRESET. */
int stream_read_more(struct stream *stream, struct error *err) MUST_CHECK;
/* Reads until `input` has at least `length` bytes. An earlier end is -ECONNRESET. */
int stream_require(struct stream *stream, size_t length, struct error *err) MUST_CHECK;
/*
 * Reads until the first `limit` bytes of `input` contain `delimiter`, or fails with -EMSGSIZE. Sets
 * `*length` to the length up to and including the delimiter, unless `length` is NULL.
 */
int stream_require_delimiter(struct stream *stream, const char *delimiter, size_t limit,
                             size_t *length, struct error *err) MUST_CHECK;
/* Writes all of the data. */
int stream_write(struct stream *stream, const void *data, size_t length, struct error *err)
    MUST_CHECK;
/* Closes the writing half of the stream. */
void stream_shutdown(struct stream *stream);

/* Copies in both directions, forwarding a half-close, until both have ended or either fails. */
void stream_relay(struct stream *left, struct stream *right);
/*
 * Like stream_relay, but once `left` has ended, waits only `linger_ms` for `right`. -1 is no limit.
 */
void stream_relay_with_linger(struct stream *left, struct stream *right, int64_t linger_ms);
