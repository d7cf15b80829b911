#include "gateway/scrub.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define BLANK '*'

void scrubber_add(struct scrubber *scrubber, const char *secret)
{
    struct list *secrets = &scrubber->secrets;

    for (size_t i = 0; i < secrets->count; i++)
        if (text_equal(secrets->items[i], secret))
            return;
    list_add(secrets, xstrdup(secret));
    /* Longest first, so that blanking one that is part of another does not hide that other. */
    for (size_t i = secrets->count - 1; i > 0 && strlen(secrets->items[i - 1]) < strlen(secret);
         i--) {
        void *shorter = secrets->items[i - 1];

        secrets->items[i - 1] = secrets->items[i];
        secrets->items[i] = shorter;
    }
}

void scrubber_done(struct scrubber *scrubber)
{
    list_done_owning(&scrubber->secrets);
    buffer_done(&scrubber->held);
}

static void blank(const struct scrubber *scrubber, char *data, size_t length)
{
    for (size_t i = 0; i < scrubber->secrets.count && length > 0; i++) {
        const char *secret = scrubber->secrets.items[i];
        size_t size = strlen(secret);

        for (char *at = data; (at = memmem(at, data + length - at, secret, size)); at += size)
            memset(at, BLANK, size);
    }
}

void scrub_whole(const struct scrubber *scrubber, struct buffer *bytes)
{
    blank(scrubber, bytes->data, bytes->length);
}

/* The longest end of `part` that is the start, and not the whole, of a secret. */
static size_t unfinished_length(const struct scrubber *scrubber, const struct buffer *part)
{
    size_t longest = 0;

    for (size_t i = 0; i < scrubber->secrets.count; i++) {
        const char *secret = scrubber->secrets.items[i];

        for (size_t length = MIN(strlen(secret) - 1, part->length); length > longest; length--)
            if (memcmp(part->data + part->length - length, secret, length) == 0)
                longest = length;
    }
    return longest;
}

void scrub_part(struct scrubber *scrubber, struct buffer *part, bool is_last)
{
    struct buffer *held = &scrubber->held;

    if (held->length > 0) {
        buffer_append(held, part->data, part->length);
        buffer_done(part);
        *part = *held;
        *held = (struct buffer){0};
    }
    scrub_whole(scrubber, part);

    size_t unfinished = is_last ? 0 : unfinished_length(scrubber, part);
    if (unfinished > 0) {
        part->length -= unfinished;
        buffer_append(held, part->data + part->length, unfinished);
    }
}
