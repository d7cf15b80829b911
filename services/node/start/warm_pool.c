#include "services/node/start/warm_pool.h"

#include <sys/param.h>

#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/text.h"
#include "services/node/host/node.h"
#include "services/node/monitor/node_report.h"
#include "services/node/sandbox/sandbox.h"
#include "services/node/start/base_snapshot.h"
#include "services/node/start/restore.h"
#include "services/node/start/restore_limit.h"
#include "services/node/vm/agent.h"

#define RETRY_MS SECONDS(5)
/* Leaves the CPUs to the first command of the VM that was taken. */
#define REFILL_DELAY_MS 100
/* Replicas of the pool service may disagree, and each repeats itself. The largest plan holds. */
#define PLAN_HOLDS SECONDS(3)

/* The VMs of one kind. */
struct shelf {
    struct stock *stock; /* whose count is how many are ready */
    struct vm **vms;     /* oldest first */
    int64_t wanted, making;
    int64_t retry_at, shrinks_at;
};

static struct map shelves;
static struct condition changed;
static long making;
static int64_t starting_mib; /* of the VMs that are being started for sandboxes */

static void destroy(void *vm)
{
    vm_destroy(vm);
}

static void on_vm_end(void *owner UNUSED)
{
    condition_broadcast(&changed);
}

static struct vm *take_at(struct shelf *shelf, int64_t index)
{
    struct vm *vm = shelf->vms[index];

    for (shelf->stock->count--; index < shelf->stock->count; index++)
        shelf->vms[index] = shelf->vms[index + 1];
    vm->on_end = NULL;
    return vm;
}

static int start_anew(const struct stock *kind, struct trace_context trace, struct vm **vm,
                      struct error *err)
{
    if (kind->source_type == SNAPSHOT_TYPE_FULL)
        return vm_restore(vm, kind->source, trace, err);
    if (kind->source_type == SNAPSHOT_TYPE_DISK)
        return base_boot(kind->source, kind->shape, trace, vm, err);
    return base_restore(kind->source, kind->shape, trace, vm, err);
}

static void make_one(void *argument)
{
    struct shelf *shelf = argument;
    struct stock *stock = shelf->stock;
    struct vm *vm = NULL;
    struct error err;

    if (start_anew(stock, (struct trace_context){0}, &vm, &err) < 0 ||
        (stock->paused ? vm_pause(vm, &err) : agent_prime(vm, &err)) < 0) {
        log_warning("cannot make a warm VM of %s: %s", stock->source, err.message);
        shelf->retry_at = deadline_in(RETRY_MS);
        vm_destroy(vm);
    } else {
        vm->on_end = on_vm_end;
        shelf->vms = xreallocarray(shelf->vms, stock->count + 1, sizeof(struct vm *));
        shelf->vms[stock->count++] = vm;
        report_soon();
    }
    shelf->making--;
    making--;
    condition_broadcast(&changed);
}

/* Memory that no sandbox or warm VM has. Below zero, warm VMs must go. */
static int64_t spare_mib(void)
{
    int64_t spare = node.memory_mib - sandboxes_total().memory_mib - starting_mib;
    const struct shelf *shelf;

    MAP_EACH (&shelves, shelf)
        spare -= (shelf->stock->count + shelf->making) * shelf->stock->shape->memory_mib;
    return spare;
}

/* The newest VM of the kind that has most; NULL if none need go. */
static struct vm *take_surplus(void)
{
    struct shelf *shelf, *fullest = NULL;

    MAP_EACH (&shelves, shelf)
        if (shelf->stock->count > (fullest ? fullest->stock->count : 0))
            fullest = shelf;
    return fullest && spare_mib() < 0 ? take_at(fullest, fullest->stock->count - 1) : NULL;
}

/* A VM that was restored from a user's snapshot has that snapshot's kernel, however old. */
static bool has_old_kernel(const struct stock *stock, const struct vm *vm)
{
    return stock->source_type != SNAPSHOT_TYPE_FULL &&
           !text_equal(vm->machine->boot_image, node.machine->boot_image);
}

static void tend(struct shelf *shelf)
{
    /* One CPU is left to the sandboxes that are in use. */
    long most_making = MAX(sysconf(_SC_NPROCESSORS_ONLN) - 1, 1);
    struct stock *stock = shelf->stock;

    for (int64_t i = stock->count; i-- > 0;)
        if (shelf->vms[i]->end || stock->count > shelf->wanted ||
            has_old_kernel(stock, shelf->vms[i]))
            fiber_spawn(destroy, take_at(shelf, i));
    /* Each kind may always make one, or a template's first boot would hold up all other pools. */
    while (stock->count + shelf->making < shelf->wanted &&
           (making < most_making || shelf->making == 0) && now_ms() >= shelf->retry_at &&
           spare_mib() >= stock->shape->memory_mib && !turns_are_all_taken()) {
        shelf->making++;
        making++;
        fiber_spawn(make_one, shelf);
    }
    if (shelf->wanted == 0 && shelf->making == 0) {
        map_remove(&shelves, vm_kind_of(stock->source, stock->shape).text);
        record_free(stock);
        free(shelf->vms);
        free(shelf);
    }
}

void warm_keep_stock(void *argument UNUSED)
{
    for (;;) {
        struct shelf *shelf;

        for (struct vm *surplus; (surplus = take_surplus());)
            fiber_spawn(destroy, surplus);
        MAP_EACH (&shelves, shelf)
            tend(shelf);
        condition_wait(&changed, NO_DEADLINE);
    }
}

int warm_resize(struct bus_event *event, struct error *err UNUSED)
{
    const struct pool_plan *plan = event->body;
    struct shelf *shelf;

    MAP_EACH (&shelves, shelf)
        if (now_ms() >= shelf->shrinks_at)
            shelf->wanted = 0;
    for (const struct stock *const *stock = plan->stocks; *stock; stock++) {
        struct vm_kind kind = vm_kind_of((*stock)->source, (*stock)->shape);

        shelf = map_get(&shelves, kind.text);
        if (!shelf) {
            shelf = NEW(struct shelf);
            shelf->stock = record_copy(MESSAGE_OF(stock, *stock));
            shelf->stock->count = 0;
            map_put(&shelves, kind.text, shelf);
        }
        if ((*stock)->count >= shelf->wanted) {
            shelf->wanted = (*stock)->count;
            shelf->shrinks_at = deadline_in(PLAN_HOLDS);
        }
    }
    condition_broadcast(&changed);
    return 0;
}

static void refill_soon(void *argument UNUSED)
{
    fiber_sleep(REFILL_DELAY_MS);
    report_soon();
    condition_broadcast(&changed);
}

static struct vm *take(const struct stock *kind)
{
    struct shelf *shelf = map_get(&shelves, vm_kind_of(kind->source, kind->shape).text);

    if (!shelf || (shelf->stock->source_type ?: SNAPSHOT_TYPE_TEMPLATE) !=
                      (kind->source_type ?: SNAPSHOT_TYPE_TEMPLATE))
        return NULL;
    for (int64_t i = 0; i < shelf->stock->count; i++)
        if (!shelf->vms[i]->end)
            return take_at(shelf, i);
    return NULL;
}

int warm_start_vm(const struct sandbox_spec *spec, struct trace_context trace, struct vm **vm,
                  struct error *err)
{
    struct stock kind = {spec->source, spec->shape, .source_type = spec->source_type};
    int64_t memory_mib = spec->shape->memory_mib;

    if ((*vm = take(&kind))) {
        fiber_spawn(refill_soon, NULL);
        return 1;
    }
    starting_mib += memory_mib;
    for (struct vm *surplus; (surplus = take_surplus());)
        vm_destroy(surplus);

    int result = start_anew(&kind, trace, vm, err);
    starting_mib -= memory_mib;
    return result;
}

void warm_list(struct list *stocks)
{
    struct shelf *shelf;

    MAP_EACH (&shelves, shelf)
        list_add(stocks, shelf->stock);
}
