/*
 * The database's schema: the files in migrations/, each applied once, in the order of their names.
 */
#pragma once

#include "lib/embedded.h"

/* Records which files have been applied. */
#define MIGRATIONS_TABLE \
    "CREATE TABLE IF NOT EXISTS migrations (" \
    " name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"

extern const struct embedded_file migration_files[];

/*
 * Connects as the settings say and brings the schema up to date, waiting for the server if need be.
 */
void database_open(void);
