#include "gateway/http/scrub.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define BLANK '*'
/* Those of a bearer token (RFC 6750), and the colon that joins the halves of some keys. */
#define TOKEN_CHARACTERS LETTERS DIGITS "-._~+/=:"

void scrubber_add(struct scrubber *scrubber, const char *secret)
{
    for (size_t i = 0; i < scrubber->secrets.count; i++)
        if (text_equal(scrubber->secrets.items[i], secret))
            return;
    list_add(&scrubber->secrets, xstrdup(secret));
}

void scrubber_done(struct scrubber *scrubber)
{
    list_done_owning(&scrubber->secrets);
    buffer_done(&scrubber->held);
}

/*
 * Blanks the first `settled` bytes, and returns how far past those a secret reaches that starts
 * among them. Secrets may overlap, so all are found before any is blanked.
 */
static size_t blank(const struct scrubber *scrubber, struct buffer *bytes, size_t settled)
{
    AUTO_FREE char *blanked = NULL;
    char *data = bytes->data;
    size_t reach = settled;

    for (size_t i = 0; i < scrubber->secrets.count && settled > 0; i++) {
        const char *secret = scrubber->secrets.items[i];
        size_t size = strlen(secret);

        for (char *at = data;
             (at = memmem(at, data + bytes->length - at, secret, size)) && at < data + settled;
             at++) {
            blanked = blanked ?: memcpy(xmalloc(bytes->length), data, bytes->length);
            memset(blanked + (at - data), BLANK, size);
            reach = MAX(reach, at - data + size);
        }
    }
    if (blanked)
        memcpy(data, blanked, settled);
    return reach - settled;
}

void scrub_whole(const struct scrubber *scrubber, struct buffer *bytes)
{
    blank(scrubber, bytes, bytes->length);
}

/* There are two kinds of secret: a token, and any other line of text. */
static bool fits_kind(char byte, bool is_token)
{
    return !iscntrl((unsigned char)byte) && (!is_token || strchr(TOKEN_CHARACTERS, byte));
}

/* The longest end of `part` that could begin some secret of the length and kind of one of ours. */
static size_t unfinished_length(const struct scrubber *scrubber, const struct buffer *part)
{
    size_t longest = 0;

    for (size_t i = 0; i < scrubber->secrets.count; i++) {
        const char *secret = scrubber->secrets.items[i];
        size_t size = strlen(secret), maximum = MIN(size - 1, part->length), length = 0;
        bool is_token = text_made_of(secret, TOKEN_CHARACTERS, size);

        while (length < maximum && fits_kind(part->data[part->length - length - 1], is_token))
            length++;
        longest = MAX(longest, length);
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

    size_t settled = part->length - (is_last ? 0 : unfinished_length(scrubber, part));
    size_t owed = MIN(scrubber->owed, settled), reach = blank(scrubber, part, settled);
    if (owed > 0)
        memset(part->data, BLANK, owed);
    scrubber->owed = MAX(scrubber->owed - owed, reach);
    if (settled < part->length)
        buffer_append(held, part->data + settled, part->length - settled);
    part->length = settled;
}
