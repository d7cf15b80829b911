/* Decides which processes a local stack runs, and which settings and files each one gets. */
#pragma once

#include <sys/types.h>

#include "cli/supervisor/child.h"
#include "lib/error.h"
#include "lib/service/settings.h"

struct service {
    const char *name;
    enum program program;
    uid_t user;
};

/* Berth's services. Ends with a zeroed row. */
extern const struct service services[];

/* Returns whether the service runs on each node, rather than in the control plane. */
bool service_runs_on_node(const struct service *service);
/* Creates the directories that a node's services write to, in the state directory and the cache. */
int services_make_node_directories(struct error *err) MUST_CHECK;

/*
 * Creates any missing keys and files, and adds a `struct child` for each process to the list, in
 * starting order. Call it after mount_namespace_enter.
 */
int services_prepare(struct list *children, struct error *err) MUST_CHECK;
