#include "gateway/secrets/redact.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define MASK '*'
/* The characters of a bearer token (RFC 6750), and the colon that joins the halves of some keys. */
#define TOKEN_CHARACTERS LETTERS DIGITS "-._~+/=:"

void redactor_add(struct redactor *redactor, const char *secret)
{
    for (size_t i = 0; i < redactor->secrets.count; i++)
        if (text_equal(redactor->secrets.items[i], secret))
            return;
    list_add(&redactor->secrets, xstrdup(secret));
}

void redactor_done(struct redactor *redactor)
{
    list_done_owning(&redactor->secrets);
    buffer_done(&redactor->withheld);
}

/*
 * Masks the secrets in the first `ready` bytes. Returns how far beyond those bytes a secret extends
 * that starts among them. Secrets may overlap, so all are found before any is masked.
 */
static size_t mask_secrets(const struct redactor *redactor, struct buffer *bytes, size_t ready)
{
    AUTO_FREE char *masked = NULL;
    char *data = bytes->data;
    size_t mask_end = ready;

    for (size_t i = 0; i < redactor->secrets.count && ready > 0; i++) {
        const char *secret = redactor->secrets.items[i];
        size_t size = strlen(secret);

        for (char *at = data;
             (at = memmem(at, data + bytes->length - at, secret, size)) && at < data + ready;
             at++) {
            if (!masked)
                masked = memcpy(xmalloc(bytes->length), data, bytes->length);
            memset(masked + (at - data), MASK, size);
            mask_end = MAX(mask_end, at - data + size);
        }
    }
    if (masked)
        memcpy(data, masked, ready);
    return mask_end - ready;
}

void redact_whole(const struct redactor *redactor, struct buffer *bytes)
{
    mask_secrets(redactor, bytes, bytes->length);
}

/* There are two classes of secret: tokens, and any other text without control characters. */
static bool is_in_class(char byte, bool is_token)
{
    return !iscntrl((unsigned char)byte) && (!is_token || strchr(TOKEN_CHARACTERS, byte));
}

/*
 * The length of the longest suffix of `part` that could begin a secret with the same length and
 * character class as one of ours.
 */
static size_t length_to_withhold(const struct redactor *redactor, const struct buffer *part)
{
    size_t longest = 0;

    for (size_t i = 0; i < redactor->secrets.count; i++) {
        const char *secret = redactor->secrets.items[i];
        size_t size = strlen(secret), maximum = MIN(size - 1, part->length), length = 0;
        bool is_token = text_made_of(secret, TOKEN_CHARACTERS, size);

        while (length < maximum && is_in_class(part->data[part->length - length - 1], is_token))
            length++;
        longest = MAX(longest, length);
    }
    return longest;
}

void redact_part(struct redactor *redactor, struct buffer *part, bool is_last)
{
    struct buffer *withheld = &redactor->withheld;

    if (withheld->length > 0) {
        buffer_append(withheld, part->data, part->length);
        buffer_done(part);
        *part = *withheld;
        *withheld = (struct buffer){0};
    }

    size_t ready = part->length - (is_last ? 0 : length_to_withhold(redactor, part));
    size_t carried_over = MIN(redactor->pending_mask, ready);
    size_t overhang = mask_secrets(redactor, part, ready);
    if (carried_over > 0)
        memset(part->data, MASK, carried_over);
    redactor->pending_mask = MAX(redactor->pending_mask - carried_over, overhang);
    if (ready < part->length)
        buffer_append(withheld, part->data + ready, part->length - ready);
    part->length = ready;
}
