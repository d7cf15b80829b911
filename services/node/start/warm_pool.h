/* Where a sandbox's VM comes from: the node's warm VMs, which wait restored and primed, or anew. */
#pragma once

#include "lib/list.h"
#include "services/node/vm/vm.h"

/* Handles pool.resized. */
int warm_pool_handle_resize(struct bus_event *event, struct error *err);
/* A fiber: makes and ends VMs until the stock is what the pool service last said, or what fits. */
void warm_pool_loop(void *argument);
/* Returns whether the VM was a warm one, which may be paused. Others end if it needs their memory.
 */
int warm_pool_get_vm(const struct sandbox_spec *spec, struct trace_context trace, struct vm **vm,
                     struct error *err) MUST_CHECK;
/* Adds a `struct stock` for each kind, valid until the next wait. */
void warm_pool_list(struct list *stocks);
