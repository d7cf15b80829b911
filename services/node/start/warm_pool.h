/*
 * Provides the VM for a sandbox: a warm VM that was started in advance if there is one, and
 * otherwise a new one. The pool service decides how many warm VMs of each kind to keep.
 */
#pragma once

#include "bus/bus.h"
#include "lib/list.h"
#include "services/node/vm/vm.h"

/*
 * Gets a VM for the spec, and sets `was_warm`. A warm VM may be paused. To start a new VM, this
 * destroys warm ones if it needs their memory.
 */
int warm_pool_get_vm(const struct sandbox_spec *spec, struct trace_context trace, struct vm **vm,
                     bool *was_warm, struct error *err) MUST_CHECK;
/* Handles pool.resized, which sets the target for each kind. */
int warm_pool_handle_resize(struct bus_event *event, struct error *err);
/*
 * A fiber's entry point. Starts and destroys warm VMs to meet the targets, as far as memory allows.
 */
void warm_pool_loop(void *argument);
/* Adds a `struct stock` for each kind of warm VM. They are valid until the caller next waits. */
void warm_pool_list(struct list *stocks);
