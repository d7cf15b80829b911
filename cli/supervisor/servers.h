/* Sets up the PostgreSQL and NATS servers of a local stack. */
#pragma once

#include "lib/error.h"
#include "lib/list.h"

/*
 * Each creates the server's files, adds its `struct child` to the list, and sets its URL setting.
 */
int servers_add_database(struct list *children, struct error *err) MUST_CHECK;
int servers_add_nats(struct list *children, struct error *err) MUST_CHECK;
