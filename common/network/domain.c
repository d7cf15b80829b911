#include "common/network/domain.h"

#include <ctype.h>
#include <idn2.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_LABEL_LENGTH 63

static bool has_valid_labels(const char *name)
{
    for (;;) {
        size_t length = strspn(name, LOWERCASE DIGITS "-_");

        if (length == 0 || length > MAX_LABEL_LENGTH)
            return false;
        if (name[length] != '.')
            return !name[length] && strspn(name, DIGITS) < length;
        name += length + 1;
    }
}

bool domain_parse(const char *text, struct domain *domain)
{
    AUTO_FREE char *encoded = NULL;
    struct domain parsed = {0};

    if (!text_is_ascii(text) &&
        idn2_to_ascii_8z(text, &encoded, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) != IDN2_OK)
        return false;
    text = encoded ?: text;

    size_t length = strlen(text);
    length -= length > 0 && text[length - 1] == '.';
    if (length >= sizeof(parsed.text))
        return false;
    for (size_t i = 0; i < length; i++)
        parsed.text[i] = (char)tolower(text[i]);
    if (!has_valid_labels(parsed.text))
        return false;
    *domain = parsed;
    return true;
}

bool domain_parse_with_port(const char *text, struct domain *domain, int *port)
{
    AUTO_FREE char *name = xstrndup(text, strcspn(text, ":"));
    const char *digits = text_after(text + strlen(name), ":");
    int64_t number = 0;

    if (digits && !text_to_integer(digits, 1, UINT16_MAX, &number))
        return false;
    *port = (int)number;
    return domain_parse(name, domain);
}

bool domain_is_under(const char *name, const char *parent)
{
    size_t length = strlen(name), parent_length = strlen(parent);

    return length > parent_length && name[length - parent_length - 1] == '.' &&
           text_equal(name + length - parent_length, parent);
}

bool domain_pattern_parse_with_port(const char *text, struct domain_pattern *pattern, int *port)
{
    const char *parent = text_after(text, "*.");

    pattern->is_wildcard = parent != NULL;
    return domain_parse_with_port(parent ?: text, &pattern->domain, port);
}

bool domain_pattern_parse(const char *text, struct domain_pattern *pattern)
{
    int port;

    return domain_pattern_parse_with_port(text, pattern, &port) && port == 0;
}

bool domain_pattern_matches(const struct domain_pattern *pattern, const char *name)
{
    return pattern->is_wildcard ? domain_is_under(name, pattern->domain.text)
                                : text_equal(name, pattern->domain.text);
}

bool domain_pattern_covers(const struct domain_pattern *outer, const struct domain_pattern *inner)
{
    if (text_equal(outer->domain.text, inner->domain.text))
        return outer->is_wildcard == inner->is_wildcard;
    return domain_pattern_matches(outer, inner->domain.text);
}

char *domain_pattern_format(const struct domain_pattern *pattern)
{
    return xasprintf("%s%s", pattern->is_wildcard ? "*." : "", pattern->domain.text);
}
