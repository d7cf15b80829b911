#include "services/node/start/warm_pool.h"

#include <sys/param.h>

#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/text.h"
#include "services/node/host/node.h"
#include "services/node/host/report_timer.h"
#include "services/node/start/base_snapshot.h"
#include "services/node/start/boot.h"
#include "services/node/start/restore.h"
#include "services/node/start/restore_limit.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/vmm.h"

#define RETRY_INTERVAL SECONDS(5)
/* Refilling waits this long, to leave the CPUs free for the new sandbox's first command. */
#define REFILL_DELAY_MS 100
/* Replicas of the pool service may disagree, so the largest recent target applies for this long. */
#define SHRINK_DELAY SECONDS(3)

/* The warm VMs of one source and shape. */
struct pool {
    struct stock *stock; /* its `count` is the number that are ready */
    struct vm **vms;     /* oldest first */
    int64_t target, starting;
    int64_t retry_at, shrinks_at;
};

static struct map pools;
static struct condition changed;
static long starting;
static int64_t cold_start_mib; /* memory of the VMs that are being started for sandboxes */

static void destroy_in_background(void *vm)
{
    vm_destroy(vm);
}

static void on_vm_end(void *owner UNUSED)
{
    condition_broadcast(&changed);
}

static struct vm *take_at(struct pool *pool, int64_t index)
{
    struct vm *vm = pool->vms[index];

    for (pool->stock->count--; index < pool->stock->count; index++)
        pool->vms[index] = pool->vms[index + 1];
    vm->on_end = NULL;
    return vm;
}

/* Only a VM that a sandbox is waiting for starts before its snapshot has been downloaded. */
static int start_cold(const struct stock *kind, bool is_awaited, struct trace_context trace,
                      struct vm **vm, struct error *err)
{
    if (kind->source_type == SNAPSHOT_TYPE_FULL)
        return vm_restore(vm, kind->source, is_awaited, trace, err);
    if (kind->source_type == SNAPSHOT_TYPE_DISK)
        return vm_boot_from_disk(kind->source, kind->shape, is_awaited, trace, vm, err);
    return base_snapshot_restore(kind->source, kind->shape, is_awaited, trace, vm, err);
}

static void add_warm_vm(void *argument)
{
    struct pool *pool = argument;
    struct stock *stock = pool->stock;
    struct vm *vm = NULL;
    struct error err;

    if (start_cold(stock, false, (struct trace_context){0}, &vm, &err) < 0 ||
        (stock->paused ? vm_pause(vm, &err) : agent_prime(vm, &err)) < 0) {
        log_warning("cannot make a warm VM of %s: %s", stock->source, err.message);
        pool->retry_at = deadline_in(RETRY_INTERVAL);
        vm_destroy(vm);
    } else {
        vm->on_end = on_vm_end;
        pool->vms = xreallocarray(pool->vms, stock->count + 1, sizeof(struct vm *));
        pool->vms[stock->count++] = vm;
        report_timer_advance();
    }
    pool->starting--;
    starting--;
    condition_broadcast(&changed);
}

/* Returns the memory that no VM uses. If it is negative, warm VMs must be destroyed. */
static int64_t unallocated_mib(void)
{
    int64_t unallocated = node.memory_mib - node.used_memory_mib - cold_start_mib;
    const struct pool *pool;

    MAP_EACH (&pools, pool)
        unallocated -= (pool->stock->count + pool->starting) * pool->stock->shape->memory_mib;
    return unallocated;
}

/* If memory is overcommitted, takes the newest VM of the largest pool. Otherwise returns NULL. */
static struct vm *take_surplus(void)
{
    struct pool *pool, *fullest = NULL;

    MAP_EACH (&pools, pool)
        if (pool->stock->count > (fullest ? fullest->stock->count : 0))
            fullest = pool;
    return fullest && unallocated_mib() < 0 ? take_at(fullest, fullest->stock->count - 1) : NULL;
}

/* A VM that was restored from a user's snapshot has that snapshot's kernel, however old. */
static bool has_old_kernel(const struct stock *stock, const struct vm *vm)
{
    return stock->source_type != SNAPSHOT_TYPE_FULL &&
           !text_equal(vm->machine->boot_image, node.machine->boot_image);
}

static void adjust_pool(struct pool *pool)
{
    /* One CPU is left to the sandboxes that are in use. */
    long max_starting = MAX(sysconf(_SC_NPROCESSORS_ONLN) - 1, 1);
    struct stock *stock = pool->stock;

    for (int64_t i = stock->count; i-- > 0;)
        if (pool->vms[i]->end || stock->count > pool->target || has_old_kernel(stock, pool->vms[i]))
            fiber_spawn(destroy_in_background, take_at(pool, i));
    /*
     * Each pool may always start one VM, or one template's first boot would delay all the others.
     */
    while (stock->count + pool->starting < pool->target &&
           (starting < max_starting || pool->starting == 0) && now_ms() >= pool->retry_at &&
           unallocated_mib() >= stock->shape->memory_mib && !restore_limit_is_reached()) {
        pool->starting++;
        starting++;
        fiber_spawn(add_warm_vm, pool);
    }
    if (pool->target == 0 && pool->starting == 0) {
        map_remove(&pools, vm_kind_of(stock->source, stock->shape).text);
        record_free(stock);
        free(pool->vms);
        free(pool);
    }
}

void warm_pool_loop(void *argument UNUSED)
{
    for (;;) {
        struct pool *pool;

        for (struct vm *surplus; (surplus = take_surplus());)
            fiber_spawn(destroy_in_background, surplus);
        MAP_EACH (&pools, pool)
            adjust_pool(pool);
        condition_wait(&changed, NO_DEADLINE);
    }
}

int warm_pool_handle_resize(struct bus_event *event, struct error *err UNUSED)
{
    const struct pool_plan *plan = event->body;
    struct pool *pool;

    MAP_EACH (&pools, pool)
        if (now_ms() >= pool->shrinks_at)
            pool->target = 0;
    for (const struct stock *const *stock = plan->stocks; *stock; stock++) {
        struct vm_kind kind = vm_kind_of((*stock)->source, (*stock)->shape);

        pool = map_get(&pools, kind.text);
        if (!pool) {
            pool = NEW(struct pool);
            pool->stock = record_copy(MESSAGE_OF(stock, *stock));
            pool->stock->count = 0;
            map_put(&pools, kind.text, pool);
        }
        if ((*stock)->count >= pool->target) {
            pool->target = (*stock)->count;
            pool->shrinks_at = deadline_in(SHRINK_DELAY);
        }
    }
    condition_broadcast(&changed);
    return 0;
}

static void refill_soon(void *argument UNUSED)
{
    fiber_sleep(REFILL_DELAY_MS);
    report_timer_advance();
    condition_broadcast(&changed);
}

static struct vm *take_warm_vm(const struct stock *kind)
{
    struct pool *pool = map_get(&pools, vm_kind_of(kind->source, kind->shape).text);

    if (!pool || (pool->stock->source_type ?: SNAPSHOT_TYPE_TEMPLATE) !=
                     (kind->source_type ?: SNAPSHOT_TYPE_TEMPLATE))
        return NULL;
    for (int64_t i = 0; i < pool->stock->count; i++)
        if (!pool->vms[i]->end)
            return take_at(pool, i);
    return NULL;
}

int warm_pool_get_vm(const struct sandbox_spec *spec, struct trace_context trace, struct vm **vm,
                     bool *was_warm, struct error *err)
{
    struct stock kind = {spec->source, spec->shape, .source_type = spec->source_type};
    int64_t memory_mib = spec->shape->memory_mib;

    *vm = take_warm_vm(&kind);
    *was_warm = *vm != NULL;
    if (*was_warm) {
        fiber_spawn(refill_soon, NULL);
        return 0;
    }
    cold_start_mib += memory_mib;
    for (struct vm *surplus; (surplus = take_surplus());)
        vm_destroy(surplus);

    int result = start_cold(&kind, true, trace, vm, err);
    cold_start_mib -= memory_mib;
    return result;
}

void warm_pool_list(struct list *stocks)
{
    struct pool *pool;

    MAP_EACH (&pools, pool)
        list_add(stocks, pool->stock);
}
