/*
 * A growable byte buffer, appended at the back and consumed at the front. Callers limit its size.
 */
#pragma once

#include <stdint.h>

#include "lib/cleanup.h"

#define AUTO_BUFFER AUTO(buffer_done)

/* A view of bytes that something else owns. */
struct bytes {
    const void *data;
    size_t length;
};

/* A zeroed buffer is empty. Appended data is always followed by a NUL, which `length` excludes. */
struct buffer {
    char *data;
    size_t length;
    char *allocation;
    size_t capacity;
};

/* Frees the contents and leaves the buffer empty. */
void buffer_done(struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *data, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
/* Returns space for `length` more bytes. Fill it, and then call buffer_commit. */
void *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);
/* Discards `length` bytes from the front. */
void buffer_consume(struct buffer *buffer, size_t length);
/* Moves up to `space` bytes from the front to `destination`, and returns how many it moved. */
size_t buffer_drain(struct buffer *buffer, void *destination, size_t space);
/* Moves all of `from` to the end of `to`. If `to` is empty, nothing is copied. */
void buffer_move(struct buffer *from, struct buffer *to);
/* Returns the contents as a string that the caller frees, never NULL, and empties the buffer. */
char *buffer_take_text(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->length};
}
