/*
 * IPv4 addresses and ranges, as numbers in host byte order. Parsers return false for invalid text.
 */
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

/* Parses "192.0.2.0/24", or a single address. */
bool cidr_parse(const char *text, struct cidr *cidr);
/* Parses a list of those, separated by commas or spaces. */
bool cidr_parse_list(const char *text, struct cidr_list *list);
bool cidr_contains(struct cidr cidr, uint32_t address);
