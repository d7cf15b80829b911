#include "lib/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/buffer.h"

const char *text_decimal(char space[static 24], int64_t number)
{
    return text_format(space, 24, "%" PRId64, number);
}

char *text_format(char *space, size_t size, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(space, size, format, arguments);
    va_end(arguments);
    return space;
}

bool text_equal(const char *left, const char *right)
{
    return left && right ? strcmp(left, right) == 0 : left == right;
}

bool text_is_one_of(const char *text, const char *const *choices)
{
    while (*choices && !text_equal(text, *choices))
        choices++;
    return *choices != NULL;
}

bool text_is_one_of_ignoring_case(const char *text, const char *const *choices)
{
    while (*choices && strcasecmp(text, *choices) != 0)
        choices++;
    return *choices != NULL;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return text && strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_made_of(const char *text, const char *alphabet, size_t max_length)
{
    size_t length = text ? strspn(text, alphabet) : 0;

    return length > 0 && length <= max_length && text[length] == '\0';
}

bool text_is_ascii(const char *text)
{
    while (*text && (uint8_t)*text < 0x80)
        text++;
    return !*text;
}

/* This runs for every decoded id, so it avoids the setup cost of strspn in text_made_of. */
bool text_is_name(const char *text)
{
    size_t length = 0;

    while (text &&
           (isalnum((unsigned char)text[length]) || text[length] == '_' || text[length] == '-'))
        length++;
    return length > 0 && length <= 128 && text[length] == '\0';
}

bool text_to_integer(const char *text, int64_t minimum, int64_t maximum, int64_t *number)
{
    if (!text_made_of(text_after(text, "-") ?: text, DIGITS, 19))
        return false;
    errno = 0;
    int64_t value = strtoll(text, NULL, 10);
    if (errno || value < minimum || value > maximum)
        return false;
    *number = value;
    return true;
}

void text_hex(char *digits, const void *bytes, size_t length)
{
    for (const uint8_t *byte = bytes; length > 0; byte++, length--) {
        *digits++ = HEX_DIGITS[*byte >> 4];
        *digits++ = HEX_DIGITS[*byte & 15];
    }
    *digits = '\0';
}

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

/* Returns the length of the UTF-8 sequence that starts with this byte, or 0 if none can. */
static size_t sequence_length(uint8_t first)
{
    if (first < 0x80)
        return 1;
    if (first < 0xc2 || first > 0xf4)
        return 0;
    return first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
}

size_t text_incomplete_utf8_length(const void *bytes, size_t length)
{
    const uint8_t *end = (const uint8_t *)bytes + length;

    for (size_t tail = 1; tail <= 3 && tail <= length; tail++)
        if (!is_continuation(*(end - tail)))
            return sequence_length(*(end - tail)) > tail ? tail : 0;
    return 0;
}

/* Returns the character's length, or 0 if it is truncated, overlong, a surrogate or too high. */
static size_t character_length(const uint8_t *at)
{
    size_t length = sequence_length(at[0]);

    for (size_t i = 1; i < length; i++)
        if (!is_continuation(at[i]))
            return 0;
    if ((at[0] == 0xe0 && at[1] < 0xa0) || (at[0] == 0xed && at[1] > 0x9f) ||
        (at[0] == 0xf0 && at[1] < 0x90) || (at[0] == 0xf4 && at[1] > 0x8f))
        return 0;
    return length;
}

bool text_could_be_utf8(const void *bytes, size_t length)
{
    const uint8_t *at = bytes, *end = at + length;

    for (int skipped = 0; skipped < 3 && at < end && is_continuation(*at); skipped++)
        at++;
    for (; at < end; at += sequence_length(*at))
        if (sequence_length(*at) > (size_t)(end - at) || !character_length(at))
            return false;
    return true;
}

char *text_to_valid_utf8(const char *text)
{
    struct buffer copy = {0};

    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        size_t length = character_length(at);

        if (length)
            buffer_append(&copy, at, length);
        else
            buffer_printf(&copy, "\uFFFD");
        at += length ?: 1;
    }
    return buffer_take_text(&copy);
}

/* U+202A to U+202E and U+2066 to U+2069, which change the direction of the text after them. */
static bool is_bidi_control(const uint8_t *at)
{
    return at[0] == 0xe2 && ((at[1] == 0x80 && at[2] >= 0xaa && at[2] <= 0xae) ||
                             (at[1] == 0x81 && at[2] >= 0xa6 && at[2] <= 0xa9));
}

char *text_printable(const char *text)
{
    struct buffer copy = {0};

    for (const uint8_t *at = (const uint8_t *)text; *at;) {
        size_t length = character_length(at);
        bool control = at[0] < 0x20 || at[0] == 0x7f || (at[0] == 0xc2 && at[1] < 0xa0);

        if (length && !control && !is_bidi_control(at)) {
            buffer_append(&copy, at, length);
            at += length;
        } else {
            buffer_printf(&copy, "\\x%02x", *at++);
        }
    }
    return buffer_take_text(&copy);
}
