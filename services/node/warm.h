/* The node's warm VMs: restored, primed, and waiting for a sandbox. */
#pragma once

#include "lib/list.h"
#include "services/node/vm.h"

/* Handles pool.resized. */
int warm_resize(struct bus_event *event, struct error *err);
/* A fiber: makes and ends VMs until the stock is what the pool service last said. */
void warm_keep_stock(void *argument);
/* NULL if none is ready. */
struct vm *warm_take(const char *source, const struct shape *shape);
/* Adds a `struct stock` for each kind, valid until the next wait. */
void warm_list(struct list *stocks);
