#include "services/node/monitor/space_monitor.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/text.h"
#include "services/node/host/report_timer.h"
#include "services/node/sandbox/actor.h"
#include "services/node/space/free_space.h"
#include "services/node/space/usage.h"

#define INTERVAL_MS 250
#define SLOWED_INTERVAL_MS 100
/*
 * A VM's memory use grows without changing the free space, so VMs are sampled at least this often.
 */
#define SAMPLE_INTERVAL SECONDS(5)
#define MIN_CHANGE_SIZE MIB(2)

/* Slowed writes return to full speed once more than this is left. */
#define FAST_ABOVE MIB(1024)
/* In a nearly full store, the allowance is the free space divided by this. */
#define FREE_PER_ALLOWANCE 8
/* With less than this free, any write might fail, so every sandbox is blocked. */
#define EXHAUSTED_BELOW MIB(8)

static bool is_slowed;

/* Adds copies of the ids of the sandboxes that have a VM. Pointers would not survive a wait. */
static void list_ids(struct list *ids)
{
    AUTO_OWNING_LIST struct list activations = {0};

    sandboxes_list_activations(&activations);
    for (size_t i = 0; i < activations.count; i++)
        list_add(ids, xstrdup(((struct activation *)activations.items[i])->sandbox_id));
}

static struct vm *vm_of(const char *sandbox_id)
{
    const struct sandbox *sandbox = sandbox_find(sandbox_id);

    return sandbox && sandbox->vm && !sandbox->vm->end ? sandbox->vm : NULL;
}

static int measure(const struct list *ids, struct error *err)
{
    struct space_reserve total = {0};
    int64_t blocked_bytes = 0;

    for (size_t i = 0; i < ids->count; i++) {
        const struct vm *vm = vm_of(ids->items[i]);
        struct space_reserve reserve = vm ? usage_reserve(vm) : (struct space_reserve){0};

        total.store_bytes += reserve.store_bytes;
        total.objects_bytes += reserve.objects_bytes;
        if (vm && vm->throttle.is_over_allowance)
            blocked_bytes += reserve.store_bytes;
    }
    return space_update(total, blocked_bytes, err);
}

/* Runs in its own fiber, because destroying a VM cancels the fibers that use it. */
static void sample_one(void *sandbox_id)
{
    AUTO(vm_remove_user) struct vm_user user = {0};
    struct vm *vm = vm_of(sandbox_id);
    struct error err;

    if (!vm)
        return;
    vm_add_user(vm, &user);
    if (usage_sample(vm, &err) < 0 && err.code == EUCLEAN)
        log_error("%s: %s", (char *)sandbox_id, err.message);
}

/*
 * Samples every VM, and returns true, if the interval has passed or an eighth of the available
 * space has been used. It is not done more often because it takes one request per VM.
 */
static bool sample_if_due(const struct list *ids)
{
    static int64_t due_at, used_at_last_sample;
    const struct space *space = space_latest();
    int64_t used = space->size - space->free;

    if (now_ms() < due_at &&
        used - used_at_last_sample < MAX(space->available / 8, MIN_CHANGE_SIZE)) {
        used_at_last_sample = MIN(used_at_last_sample, used);
        return false;
    }
    for (size_t i = 0; i < ids->count; i++)
        fiber_join(fiber_start(sample_one, ids->items[i]));
    due_at = deadline_in(SAMPLE_INTERVAL);
    used_at_last_sample = used;
    return true;
}

/*
 * Charges each VM for its recent writes, but only as far as the shortage has grown. A VM that
 * rewrites the same blocks, or that wrote before the shortage, is therefore not blamed.
 */
static void charge_writers(const struct list *ids)
{
    static int64_t lowest;
    const struct space *space = space_latest();
    int64_t shortage_growth = MAX(lowest - space->available, 0);
    int64_t allowance = MIN(WRITE_ALLOWANCE, space->free / FREE_PER_ALLOWANCE);
    bool shortage_is_over = space->available >= WRITE_ALLOWANCE;

    lowest = shortage_is_over ? 0 : MIN(lowest, space->available);
    for (size_t i = 0; i < ids->count; i++) {
        struct vm *vm = vm_of(ids->items[i]);

        if (!vm)
            continue;

        int64_t charged = MIN(vm->usage.recent, shortage_growth);
        vm->usage.recent = 0;
        vm->throttle.charged = shortage_is_over ? 0 : vm->throttle.charged + charged;
        vm->throttle.is_over_allowance =
            !shortage_is_over &&
            (vm->throttle.is_over_allowance || (charged > 0 && vm->throttle.charged > allowance));
    }
}

static enum throttle throttle_for(const struct sandbox *sandbox)
{
    const struct vm *vm = sandbox->vm;
    const struct space *space = space_latest();
    /*
     * A stop saves no memory, so the space reserved for memory can hold what the guest must flush.
     */
    bool may_flush = sandbox->spec->desired == STATE_STOPPED &&
                     (!sandbox->report || sandbox->spec->revision > sandbox->report->revision) &&
                     space->store_spare + usage_reserve(vm).store_bytes > 0;

    if (space->free < EXHAUSTED_BELOW || (vm->throttle.is_over_allowance && !may_flush))
        return THROTTLE_BLOCK;
    return is_slowed ? THROTTLE_SLOW : THROTTLE_NONE;
}

/* Runs in its own fiber, so that a VMM which is slow to answer does not delay the others. */
static void apply_throttle(void *argument)
{
    AUTO_FREE char *sandbox_id = argument;
    AUTO(vm_remove_user) struct vm_user user = {0};
    struct vm *vm = vm_of(sandbox_id);
    struct error err;

    if (!vm || vm->throttle.is_applying)
        return;
    vm_add_user(vm, &user);

    enum throttle throttle = vm->throttle.wanted;
    vm->throttle.is_applying = true;
    vm->throttle.applied =
        vm->driver->throttle(vm, throttle, &err) == 0 ? throttle : THROTTLE_UNKNOWN;
    vm->throttle.is_applying = false;
}

static void set_throttles(const struct list *ids)
{
    const struct space *space = space_latest();

    is_slowed = MIN(space->free, space->available) < (is_slowed ? FAST_ABOVE : SLOW_BELOW);
    for (size_t i = 0; i < ids->count; i++) {
        const char *id = ids->items[i];
        struct vm *vm = vm_of(id);

        if (!vm)
            continue;

        enum throttle wanted = throttle_for(sandbox_find(id));
        bool was_blocked = vm->throttle.wanted == THROTTLE_BLOCK;
        vm->throttle.wanted = wanted;
        if (was_blocked != (wanted == THROTTLE_BLOCK)) {
            log_info("%s: %s", id, space_block_reason(vm) ?: "its writes are no longer blocked");
            report_timer_advance();
        }
        if (wanted != vm->throttle.applied && !vm->throttle.is_applying)
            fiber_spawn(apply_throttle, xstrdup(id));
    }
}

static int check_space(struct error *err)
{
    AUTO_OWNING_LIST struct list ids = {0};

    list_ids(&ids);
    TRY(measure(&ids, err));
    if (sample_if_due(&ids)) {
        TRY(measure(&ids, err));
        charge_writers(&ids);
    }
    set_throttles(&ids);
    return 0;
}

void space_monitor_loop(void *argument UNUSED)
{
    for (bool was_failing = false;; fiber_sleep(is_slowed ? SLOWED_INTERVAL_MS : INTERVAL_MS)) {
        struct error err;
        bool failing = check_space(&err) < 0;

        if (failing && !was_failing)
            log_warning("%s", err.message);
        was_failing = failing;
    }
}

int space_monitor_handle_durable(struct bus_event *event, struct error *err UNUSED)
{
    const struct capture *capture = event->body;
    AUTO_OWNING_LIST struct list ids = {0};

    if (capture->error)
        return 0;
    list_ids(&ids);
    for (size_t i = 0; i < ids.count; i++)
        if (vm_of(ids.items[i]))
            usage_mark_durable(vm_of(ids.items[i]), capture->snapshot_id);
    return 0;
}
