#include "services/node/warm.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/map.h"
#include "schemas/shape.h"
#include "services/node/agent.h"
#include "services/node/base.h"
#include "services/node/report.h"

#define RETRY_MS SECONDS(5)

/* The VMs of one kind. */
struct shelf {
    struct stock *stock; /* whose count is how many are ready */
    struct vm **vms;     /* oldest first */
    int64_t wanted, making;
    int64_t retry_at;
};

static struct map shelves;
static struct condition changed;
static long making;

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

static void make_one(void *argument)
{
    struct shelf *shelf = argument;
    struct stock *stock = shelf->stock;
    struct vm *vm = NULL;
    struct error err;

    if (base_restore(stock->source, stock->shape, (struct lineage){0}, &vm, &err) < 0 ||
        agent_prime(vm, &err) < 0) {
        log_warning("cannot make a warm VM: %s", err.message);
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

static void tend(struct shelf *shelf)
{
    /* One CPU is left to the sandboxes that are in use. */
    long most_making = MAX(sysconf(_SC_NPROCESSORS_ONLN) - 1, 1);
    struct stock *stock = shelf->stock;

    for (int64_t i = stock->count; i-- > 0;)
        if (shelf->vms[i]->end || stock->count > shelf->wanted)
            fiber_spawn(destroy, take_at(shelf, i));
    while (stock->count + shelf->making < shelf->wanted && making < most_making &&
           now_ms() >= shelf->retry_at) {
        shelf->making++;
        making++;
        fiber_spawn(make_one, shelf);
    }
    if (shelf->wanted == 0 && shelf->making == 0) {
        map_remove(&shelves, kind_name_of(stock->source, stock->shape).text);
        record_free(stock);
        free(shelf->vms);
        free(shelf);
    }
}

void warm_keep_stock(void *argument UNUSED)
{
    for (;;) {
        struct shelf *shelf;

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
        shelf->wanted = 0;
    for (const struct stock *const *stock = plan->stocks; *stock; stock++) {
        struct kind_name kind = kind_name_of((*stock)->source, (*stock)->shape);

        shelf = map_get(&shelves, kind.text);
        if (!shelf) {
            shelf = NEW(struct shelf);
            shelf->stock = record_copy(MESSAGE(stock, (*stock)->source, (*stock)->shape));
            map_put(&shelves, kind.text, shelf);
        }
        shelf->wanted = MAX((*stock)->count, 0);
    }
    condition_broadcast(&changed);
    return 0;
}

struct vm *warm_take(const char *source, const struct shape *shape)
{
    struct shelf *shelf = map_get(&shelves, kind_name_of(source, shape).text);

    for (int64_t i = 0; shelf && i < shelf->stock->count; i++)
        if (!shelf->vms[i]->end)
            return take_at(shelf, i);
    return NULL;
}

void warm_list(struct list *stocks)
{
    struct shelf *shelf;

    MAP_EACH (&shelves, shelf)
        list_add(stocks, shelf->stock);
}
