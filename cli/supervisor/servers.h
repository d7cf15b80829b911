/* A local stack's own PostgreSQL and NATS. */
#pragma once

#include "lib/error.h"
#include "lib/list.h"

/* Each makes the server's files, adds its `struct member`, and sets the URL that leads to it. */
int servers_add_database(struct list *children, struct error *err) MUST_CHECK;
int servers_add_nats(struct list *children, struct error *err) MUST_CHECK;
