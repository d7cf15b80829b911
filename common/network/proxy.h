/* Describes an upstream proxy: the operator's, from the settings, or one that a policy names. */
#pragma once

#include "common/network/domain.h"
#include "lib/error.h"
#include "lib/list.h"

/* The most that SOCKS5 can carry. */
#define MAX_PROXY_CREDENTIAL_LENGTH 255

enum proxy_protocol { PROXY_NONE, PROXY_HTTP, PROXY_SOCKS5 };

/* Where to connect to. One that has a name may not have its address yet. */
struct endpoint {
    struct domain name; /* empty if there is only an address */
    uint32_t address;
    int port;
};

struct proxy {
    enum proxy_protocol protocol;
    struct endpoint endpoint;
    char username[MAX_PROXY_CREDENTIAL_LENGTH + 1], password[MAX_PROXY_CREDENTIAL_LENGTH + 1];
    bool takes_names; /* it is asked for a name, which it resolves itself, not for an address */

    bool uses_tls;
    struct domain server_name; /* to verify, if it is not the endpoint's */
    const char *ca_bundle;     /* replaces the trusted roots, unless it is NULL */
};

/* The settings that start with --egress-proxy. */
struct proxy_settings {
    struct proxy proxy;
    struct list excepted_names; /* of strings, each of which also covers its subdomains */
    struct cidr_list excepted_ranges;
};

/* Parses HOST:PORT, where the host is a name or an IPv4 address. */
bool endpoint_parse(const char *text, struct endpoint *endpoint);
/* Returns the name, or else the address as text. */
struct domain endpoint_host(const struct endpoint *endpoint);

/* `settings` must be all zeros. An error names the setting and cause, but never the password. */
int proxy_settings_read(struct proxy_settings *settings, struct error *err) MUST_CHECK;
void proxy_settings_done(struct proxy_settings *settings);
