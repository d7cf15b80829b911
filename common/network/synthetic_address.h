/*
 * The addresses that guests get for names. Each is a hash of the name, and has two forms. The
 * reserved form is in 240.0.0.0/5. The public form is in one of eight /8 blocks that are assigned
 * but serve no public host, so that programs which refuse private and reserved addresses accept it.
 *
 * Guests keep these addresses in their snapshots, so they must be the same on every node and in
 * every version.
 */
#pragma once

#include "lib/net/cidr.h"

#define SYNTHETIC_RESERVED_RANGE ((struct cidr){IPV4(240, 0, 0, 0), 5})
#define SYNTHETIC_BLOCK_LENGTH 8

/* Returns the reserved form of a normalized name's address. */
uint32_t synthetic_address_of(const char *name);
uint32_t synthetic_address_to_public(uint32_t reserved);
/* Returns the reserved form of an address in either form, or 0 for any other address. */
uint32_t synthetic_address_to_reserved(uint32_t address);
