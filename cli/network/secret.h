/* `berth secret`: credential references, by name. */
#pragma once

#include "cli/client/client.h"

/* A new reference to its record; -ENOENT if there is none. */
int secret_find(const char *name, json_t **secret, struct error *err) MUST_CHECK;
