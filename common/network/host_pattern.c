#include "common/network/host_pattern.h"

#include <string.h>

#include "common/network/policy.h"
#include "lib/alloc.h"
#include "lib/text.h"

/* Parses a name, *.name, address or range. */
static bool parse_target(const char *text, struct host_pattern *pattern)
{
    if (cidr_parse(text, &pattern->addresses)) {
        struct ipv4_text address = ipv4_format(pattern->addresses.address);

        pattern->kind = HOST_ADDRESSES;
        if (strchr(text, '/'))
            FORMAT(pattern->text, "%s/%d", address.text, pattern->addresses.length);
        else
            FORMAT(pattern->text, "%s", address.text);
        return true;
    }
    if (!domain_pattern_parse(text, &pattern->names))
        return false;

    AUTO_FREE char *normalized = domain_pattern_format(&pattern->names);
    pattern->kind = HOST_NAMES;
    FORMAT(pattern->text, "%s", normalized);
    return true;
}

/* Returns what is wrong with text that is not a pattern. */
static const char *find_mistake(const char *text)
{
    AUTO_FREE char *host = xstrndup(text, strcspn(text, ":"));
    const char *port = text_after(text + strlen(host), ":");

    if (!*text)
        return "is empty";
    if (strstr(text, "://"))
        return "is a URL; give only its host, such as example.com";
    if (*text == '[' || policy_is_ipv6(text))
        return "is an IPv6 address, and sandboxes have only IPv4";
    if (strpbrk(text, ",; \t\r\n"))
        return "has a space or a separator; give each host by itself";
    if (strchr(text, '@'))
        return "has an @; give only the host, or @NAME for a list";
    if (strchr(text_after(text, "*.") ?: text, '*'))
        return "has a misplaced *; write *.example.com, or " ALL_HOSTS " for every host";
    if (text_made_of(host, DIGITS "./", SIZE_MAX) && !cidr_parse(host, &(struct cidr){0}))
        return "is not an address such as 192.0.2.1, or a range such as 192.0.2.0/24";
    if (strchr(text, '/') && !cidr_parse(host, &(struct cidr){0}))
        return "has a path; give only the host";
    if (port && !text_to_integer(port, 1, UINT16_MAX, &(int64_t){0}))
        return "has a port that is not a number from 1 to 65535";
    if (*text == '.')
        return "starts with a dot; write *.example.com for the names below example.com";
    return "is not a valid name, which has labels of 1 to 63 letters, digits and hyphens";
}

int host_pattern_parse(const char *text, struct host_pattern *pattern, struct error *err)
{
    AUTO_FREE char *host = xstrndup(text, strcspn(text, ":"));
    const char *digits = text_after(text + strlen(host), ":");
    int64_t port = 0;

    if (text_equal(text, ALL_HOSTS)) {
        *pattern = (struct host_pattern){HOST_ALL, .text = ALL_HOSTS};
        return 0;
    }
    *pattern = (struct host_pattern){0};
    if ((digits && !text_to_integer(digits, 1, UINT16_MAX, &port)) ||
        !parse_target(host, pattern)) {
        AUTO_FREE char *shown = text_printable(text);

        return fail(err, EILSEQ, "'%.300s' %s", shown, find_mistake(text));
    }
    /* Once normalized, a name such as "ALL." would stand for every host. */
    if (text_equal(pattern->text, ALL_HOSTS))
        return fail(err, EILSEQ,
                    "'" ALL_HOSTS "' must be in lower case and by itself; for one port of every "
                    "host, write 0.0.0.0/0:PORT");
    pattern->port = (int)port;
    return 0;
}

struct host_pattern host_pattern_of_rule(const json_t *rule)
{
    struct host_pattern pattern = {0};

    for (const char *const *key = TEXTS("domain", "wildcard_domain", "ip", "cidr"); *key; key++)
        if (json_get_text(rule, *key))
            parse_target(json_get_text(rule, *key), &pattern);
    return pattern;
}

json_t *host_pattern_to_rule(const struct host_pattern *pattern)
{
    const char *key = pattern->names.is_wildcard ? "wildcard_domain" : "domain";

    if (pattern->kind == HOST_ADDRESSES)
        key = strchr(pattern->text, '/') ? "cidr" : "ip";
    return json_pack("{s:s,s:o*}", key, pattern->text, "ports",
                     pattern->port ? json_pack("[i]", pattern->port) : NULL);
}

bool host_pattern_covers(const struct host_pattern *outer, const struct host_pattern *inner)
{
    if (inner->kind == HOST_NONE)
        return false;
    switch (outer->kind) {
    case HOST_NAMES:
        return inner->kind == HOST_NAMES && domain_pattern_covers(&outer->names, &inner->names);
    case HOST_ADDRESSES:
        /* Every name leads to some address. */
        return outer->addresses.length == 0 ||
               (inner->kind == HOST_ADDRESSES &&
                outer->addresses.length <= inner->addresses.length &&
                cidr_contains(outer->addresses, inner->addresses.address));
    default:
        return outer->kind == HOST_ALL;
    }
}

int host_list_check_name(const char *name, struct error *err)
{
    AUTO_FREE char *shown = text_printable(name);

    if (text_made_of(name, LETTERS DIGITS "._-", MAX_LIST_NAME_LENGTH) && !strchr("._-", *name))
        return 0;
    return fail(err, EILSEQ,
                "'%.300s' is not the name of a list, which starts with a letter or digit, and has "
                "at most %d letters, digits, dots, hyphens and underscores",
                shown, MAX_LIST_NAME_LENGTH);
}

static int add_host(const char *text, struct list *hosts, json_t *seen, struct error *err)
{
    struct host_pattern host;

    TRY(host_pattern_parse(text, &host, err));

    AUTO_FREE char *normal =
        host.port ? xasprintf("%s:%d", host.text, host.port) : xstrdup(host.text);
    if (json_object_get(seen, normal))
        return 0;
    if (hosts->count == MAX_LISTED_HOSTS)
        return fail(err, EILSEQ, "there are more than %d hosts", MAX_LISTED_HOSTS);
    json_object_set_new(seen, normal, json_true());
    list_add(hosts, TAKE(normal));
    return 0;
}

int host_patterns_expand(const char *const *given, host_list_loader *load, void *context,
                         struct list *hosts, struct error *err)
{
    json_auto_t *seen = json_object();

    for (; *given; given++) {
        const char *name = text_after(*given, "@");
        json_auto_t *listed = NULL;

        if (!name) {
            TRY(add_host(*given, hosts, seen, err));
            continue;
        }
        TRY(host_list_check_name(name, err));
        if (json_object_get(seen, *given))
            continue;
        json_object_set_new(seen, *given, json_true());
        TRY(load(context, name, &listed, err));
        for (size_t i = 0; i < json_array_size(listed); i++)
            TRY(add_host(json_string_value(json_array_get(listed, i)) ?: "", hosts, seen, err));
    }
    return 0;
}
