/* A growing run of bytes, filled at the back and consumed at the front. Its users bound it. */
#pragma once

#include <stdint.h>

#include "lib/cleanup.h"

#define AUTO_BUFFER AUTO(buffer_done)

/* Bytes that belong to something else. */
struct bytes {
    const void *data;
    size_t length;
};

/* All zeros is empty. A NUL that is not counted follows whatever was appended. */
struct buffer {
    char *data;
    size_t length;
    char *allocation;
    size_t capacity;
};

void buffer_done(struct buffer *buffer);
void buffer_append(struct buffer *buffer, const void *data, size_t length);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);
/* Room for `length` more bytes, to be filled and then counted with buffer_commit. */
void *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);
void buffer_consume(struct buffer *buffer, size_t length);
/* Moves up to `room` bytes from the front to `destination`; returns how many. */
size_t buffer_drain(struct buffer *buffer, void *destination, size_t room);
/* Leaves the buffer empty; the caller frees the result, which is never NULL. */
char *buffer_take_text(struct buffer *buffer);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->length};
}
