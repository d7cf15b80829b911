/*
 * Maps synthetic addresses back to names. The gateway answers a guest's DNS query with a synthetic
 * address, which is a hash of the name, so the address of a later connection identifies the name.
 * Names that the policy lists can be found by hashing them. Other names are kept in memory, and in
 * the database for a later VM or gateway process.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

/* Remembers the name, and returns the reserved form of its synthetic address. */
uint32_t synthetic_names_add(struct sandbox *sandbox, const struct domain *name);
/* Asks for a name that was added, and that the policy allows, to be stored in the database. */
void synthetic_names_persist(struct sandbox *sandbox, const struct domain *name);
/* Looks for the address in memory only. Returns whether it was found. */
bool synthetic_names_find(const struct sandbox *sandbox, uint32_t address, struct domain *name);
/* Looks in memory, in the policy, and then in the database, for which it waits. */
bool synthetic_names_load(struct sandbox *sandbox, uint32_t address, struct domain *name);
void synthetic_names_clear(struct sandbox *sandbox);
