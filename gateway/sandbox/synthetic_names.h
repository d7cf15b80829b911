/*
 * From a synthetic address back to its name. The address is a hash of the name, so the names that a
 * policy spells out need no memory. Others are remembered here, and in the database for a later VM
 * or gateway.
 */
#pragma once

#include "gateway/sandbox/sandbox.h"

/* Returns the name's address. */
uint32_t names_add(struct sandbox *sandbox, const struct domain *name);
/* Has the database keep a name that was added, and that the policy allows. */
void names_share(struct sandbox *sandbox, const struct domain *name);
bool names_find(const struct sandbox *sandbox, uint32_t address, struct domain *name);
/* names_find, which asks the database if it must. */
bool names_recall(struct sandbox *sandbox, uint32_t address, struct domain *name);
void names_forget(struct sandbox *sandbox);
