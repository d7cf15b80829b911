/* IPv4 addresses and ranges of them, as numbers in the host's byte order. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define IPV4(a, b, c, d) ((uint32_t)(a) << 24 | (b) << 16 | (c) << 8 | (d))
#define MAX_LISTED_CIDRS 64

struct cidr {
    uint32_t address;
    int length; /* of the prefix */
};

struct cidr_list {
    struct cidr items[MAX_LISTED_CIDRS];
    int count;
};

struct ipv4_text {
    char text[16];
};

bool ipv4_parse(const char *text, uint32_t *address);
struct ipv4_text ipv4_format(uint32_t address);

/* Reads "192.0.2.0/24", or an address alone. */
bool cidr_parse(const char *text, struct cidr *cidr);
/* Reads any number of those, between commas or spaces. */
bool cidr_parse_list(const char *text, struct cidr_list *list);
bool cidr_contains(struct cidr cidr, uint32_t address);
