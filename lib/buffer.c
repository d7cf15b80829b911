#include "lib/buffer.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"

void buffer_done(struct buffer *buffer)
{
    free(buffer->allocation);
    *buffer = (struct buffer){0};
}

static void move_to_front(struct buffer *buffer)
{
    if (buffer->length && buffer->data != buffer->allocation)
        memmove(buffer->allocation, buffer->data, buffer->length);
    buffer->data = buffer->allocation;
}

void *buffer_reserve(struct buffer *buffer, size_t length)
{
    size_t needed = buffer->length + length + 1;

    assert(needed > length);
    if ((size_t)(buffer->data - buffer->allocation) + needed > buffer->capacity)
        move_to_front(buffer);
    if (needed > buffer->capacity) {
        buffer->capacity = MAX(needed, MAX(2 * buffer->capacity, 256));
        buffer->data = buffer->allocation = xreallocarray(buffer->allocation, buffer->capacity, 1);
    }
    return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t length)
{
    buffer->length += length;
    assert((size_t)(buffer->data - buffer->allocation) + buffer->length < buffer->capacity);
    buffer->data[buffer->length] = '\0';
}

void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
    void *space = buffer_reserve(buffer, length);

    if (length)
        memcpy(space, data, length);
    buffer_commit(buffer, length);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    buffer_append(buffer, text, strlen(text));
}

void buffer_consume(struct buffer *buffer, size_t length)
{
    assert(length <= buffer->length);
    if (length == 0)
        return;
    buffer->data += length;
    buffer->length -= length;
}

size_t buffer_drain(struct buffer *buffer, void *destination, size_t space)
{
    size_t length = MIN(space, buffer->length);

    if (length)
        memcpy(destination, buffer->data, length);
    buffer_consume(buffer, length);
    return length;
}

void buffer_move(struct buffer *from, struct buffer *to)
{
    if (to->length == 0) {
        struct buffer empty = *to;

        *to = *from;
        *from = empty;
        return;
    }
    buffer_append(to, from->data, from->length);
    buffer_consume(from, from->length);
}

char *buffer_take_text(struct buffer *buffer)
{
    move_to_front(buffer);
    buffer_append(buffer, "", 0);

    char *text = buffer->allocation;
    *buffer = (struct buffer){0};
    return text;
}
