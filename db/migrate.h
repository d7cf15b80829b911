/* Applies the files in schemas/migrations/ to the database, once each and in order of name. */
#pragma once

#include "lib/embedded.h"

/* Records which files have been applied. */
#define MIGRATIONS_TABLE \
    "CREATE TABLE IF NOT EXISTS migrations (" \
    " name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"

extern const struct embedded_file migration_files[];

/* Connects as the settings say, waiting for the server if needed, and updates the schema. */
void database_open(void);
