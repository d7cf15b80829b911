/* A non-blocking descriptor, read and written as if it blocked. One fiber may read, one write. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/clock.h"
#include "lib/error.h"

#define AUTO_STREAM AUTO(release_stream)

struct stream;

/* What stands between a stream and its descriptor, such as TLS. */
struct transport {
    int (*fill)(struct stream *stream, bool *ended, struct error *err);
    int (*write)(struct stream *stream, const void *data, size_t length, struct error *err);
    void (*finish)(struct stream *stream); /* tells the peer that no more follows */
    void (*free)(void *session);
};

struct stream {
    int fd;
    struct buffer input;               /* read and not yet consumed */
    int64_t deadline;                  /* for every wait; NO_DEADLINE at first */
    const struct transport *transport; /* NULL for none */
    void *session;                     /* the transport's */
};

/* Takes the descriptor. */
struct stream *stream_new(int fd);
void stream_free(struct stream *stream);
void release_stream(struct stream **stream);

/* Adds what has arrived to `input`, waiting for a byte at least. Returns 0 at the end, else 1. */
int stream_fill(struct stream *stream, bool *ended, struct error *err) MUST_CHECK;
int stream_read_more(struct stream *stream, struct error *err) MUST_CHECK;
/* Fills `input` to `length` bytes or more. An earlier end is -ECONNRESET. */
int stream_require(struct stream *stream, size_t length, struct error *err) MUST_CHECK;
/* Fills `input` until it holds `mark` within `limit` bytes; returns the length up to its end. */
int stream_require_delimiter(struct stream *stream, const char *delimiter, size_t limit,
                             size_t *length, struct error *err) MUST_CHECK;
int stream_write(struct stream *stream, const void *data, size_t length, struct error *err)
    MUST_CHECK;
/* Ends the writing half. */
void stream_shutdown(struct stream *stream);

/* Copies each way, passing a half-close on, until both have ended or either fails. */
void stream_relay(struct stream *left, struct stream *right);
/* The same, but once `left` has ended, `right` has only so long to; -1 is for ever. */
void stream_relay_with_linger(struct stream *left, struct stream *right, int64_t linger_ms);
