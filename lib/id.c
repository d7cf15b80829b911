#include "lib/id.h"

#include <assert.h>
#include <string.h>

#include "lib/clock.h"
#include "lib/text.h"

#define UUID_LENGTH 36

void random_bytes(void *bytes, size_t length)
{
    arc4random_buf(bytes, length);
}

struct token token_new(void)
{
    struct token token;
    uint8_t bytes[32];

    random_bytes(bytes, sizeof(bytes));
    text_hex(token.text, bytes, sizeof(bytes));
    return token;
}

struct id id_new(const char *prefix)
{
    int64_t now = wall_us();
    uint64_t milliseconds = now / 1000, fraction = now % 1000 * 4096 / 1000, random;
    struct id id;

    random_bytes(&random, sizeof(random));
    FORMAT(id.text, "%s%08lx-%04lx-7%03lx-%04lx-%012lx", prefix, milliseconds >> 16,
           milliseconds & 0xffff, fraction, 0x8000 | random >> 50, random & 0xffffffffffff);
    return id;
}

struct id id_with_prefix(const char *prefix, const char *id)
{
    struct id renamed;

    assert(strlen(id) >= UUID_LENGTH);
    FORMAT(renamed.text, "%s%s", prefix, id + strlen(id) - UUID_LENGTH);
    return renamed;
}

struct id id_copy(const char *text)
{
    struct id id;

    FORMAT(id.text, "%s", text ?: "");
    return id;
}

bool id_is_valid(const char *text, const char *prefix)
{
    const char *uuid = text_after(text, prefix);

    if (!uuid || strlen(uuid) != UUID_LENGTH)
        return false;
    for (size_t i = 0; i < UUID_LENGTH; i++)
        if (!strchr(i == 8 || i == 13 || i == 18 || i == 23 ? "-" : HEX_DIGITS, uuid[i]))
            return false;
    return true;
}

struct id id_digits(const char *id)
{
    struct id uuid = id_with_prefix("", id), digits = {""};
    char *end = digits.text;

    for (const char *next = uuid.text; *next; next++)
        if (*next != '-')
            *end++ = *next;
    return digits;
}

struct id id_from_digits(const char *prefix, const char *digits)
{
    struct id id = {""};

    if (text_made_of(digits, HEX_DIGITS, UUID_DIGITS) && strlen(digits) == UUID_DIGITS)
        FORMAT(id.text, "%s%.8s-%.4s-%.4s-%.4s-%s", prefix, digits, digits + 8, digits + 12,
               digits + 16, digits + 20);
    return id;
}
