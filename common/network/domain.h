/* Domain names, normalized so that they can be compared as strings. */
#pragma once

#include "lib/net/cidr.h"

/* Lower-case ASCII without a trailing dot. The empty string means no name. */
struct domain {
    char text[254];
};

/*
 * Normalizes a name, which may have any case, a trailing dot or international characters. Returns
 * false if it is not valid. An IP address is not a valid name.
 */
bool domain_parse(const char *text, struct domain *domain);
/* Parses NAME or NAME:PORT. Sets `*port` to 0 if there is none. */
bool domain_parse_with_port(const char *text, struct domain *domain, int *port);
/* Returns whether `name` is a subdomain of `parent`, at any depth. */
bool domain_is_under(const char *name, const char *parent);

/* A name, or with `is_wildcard` all the names below it. */
struct domain_pattern {
    struct domain domain;
    bool is_wildcard;
};

/* Parses NAME or *.NAME. */
bool domain_pattern_parse(const char *text, struct domain_pattern *pattern);
/* The same with an optional :PORT. Sets `*port` to 0 if there is none. */
bool domain_pattern_parse_with_port(const char *text, struct domain_pattern *pattern, int *port);
bool domain_pattern_matches(const struct domain_pattern *pattern, const char *name);
/* Returns whether `outer` matches every name that `inner` does. */
bool domain_pattern_covers(const struct domain_pattern *outer, const struct domain_pattern *inner);
/* Returns a new string. */
char *domain_pattern_format(const struct domain_pattern *pattern);
