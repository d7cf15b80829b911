#include "services/node/monitor/space_monitor.h"

#include <sys/param.h>

#include "common/storage/space.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/text.h"
#include "services/node/monitor/node_report.h"
#include "services/node/sandbox/sandbox.h"
#include "services/node/vm/driver.h"

#define INTERVAL_MS 250
#define SLOWED_INTERVAL_MS 100
/* Memory grows without a change in free space, so VMs are sampled this often in any case. */
#define SAMPLE_INTERVAL SECONDS(5)
#define MIN_CHANGE_SIZE MIB(2)
#define RESERVE_PRECISION MIB(16)
#define GROWTH_TIMEOUT SECONDS(30)

/* With less than this before a limit, all writes are slowed; and with the second, no longer. */
#define SLOW_BELOW MIB(768)
#define FAST_ABOVE MIB(1024)
/* What a sandbox may write during a shortage, unless the store is all but full. */
#define ALLOWANCE MIB(32)
#define FREE_PER_ALLOWANCE 8
/* With less free than this, any write might fail, and every sandbox is held. */
#define EXHAUSTED_BELOW MIB(8)

struct measurement {
    struct space_reserve reserve;
    struct space space;
};

static struct measurement latest;
static bool is_measured, is_slowed;
static int64_t blocked_reserve; /* the part of the store's reserve that is for held writers */

/* The ids of the sandboxes that have a VM, as an owning list. A pointer would not last a wait. */
static void list_ids(struct list *ids)
{
    AUTO_OWNING_LIST struct list activations = {0};

    sandboxes_list(&activations);
    for (size_t i = 0; i < activations.count; i++)
        list_add(ids, xstrdup(((struct activation *)activations.items[i])->sandbox_id));
}

static struct vm *vm_of(const char *sandbox_id)
{
    const struct sandbox *sandbox = sandbox_find(sandbox_id);

    return sandbox && sandbox->vm && !sandbox->vm->end ? sandbox->vm : NULL;
}

static int measure_in_worker(void *argument, struct error *err)
{
    static struct space_reserve saved = {-RESERVE_PRECISION};
    struct measurement *measurement = argument;
    const struct space_reserve *reserve = &measurement->reserve;
    int64_t change = llabs(reserve->store_bytes - saved.store_bytes) +
                     llabs(reserve->objects_bytes - saved.objects_bytes);

    /* A store that is too full for this is tried again the next time. */
    if (change >= RESERVE_PRECISION && space_save_reserve(reserve, err) == 0)
        saved = *reserve;
    return space_measure(reserve, &measurement->space, err);
}

static int measure(const struct list *ids, struct error *err)
{
    struct measurement measurement = {0};

    blocked_reserve = 0;
    for (size_t i = 0; i < ids->count; i++) {
        const struct vm *vm = vm_of(ids->items[i]);
        struct space_reserve reserve = vm ? usage_reserve(vm) : (struct space_reserve){0};

        measurement.reserve.store_bytes += reserve.store_bytes;
        measurement.reserve.objects_bytes += reserve.objects_bytes;
        blocked_reserve += vm && vm->throttle.is_over_allowance ? reserve.store_bytes : 0;
    }
    TRY(worker_run(measure_in_worker, &measurement, err));
    latest = measurement;
    is_measured = true;
    return 0;
}

/* In a fiber of its own, since the end of a VM cancels those who use it. */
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

/* Sampling costs by the sandbox, so it waits until a good part of what is left has gone. */
static bool sample_if_due(const struct list *ids)
{
    static int64_t due_at, used_at_last_sample;
    const struct space *space = &latest.space;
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
 * Writes count against a sandbox only as far as they deepen the shortage, so one that rewrites the
 * same blocks, or wrote before the shortage, is not taken for its cause.
 */
static void charge_writers(const struct list *ids)
{
    static int64_t lowest;
    const struct space *space = &latest.space;
    int64_t shortage_growth = MAX(lowest - space->available, 0);
    int64_t allowance = MIN(ALLOWANCE, space->free / FREE_PER_ALLOWANCE);
    bool shortage_is_over = space->available >= ALLOWANCE;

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
    const struct space *space = &latest.space;
    /* A stop saves no memory, so the space kept for that can take what the guest must flush. */
    bool may_flush = sandbox->spec->desired == STATE_STOPPED &&
                     (!sandbox->report || sandbox->spec->revision > sandbox->report->revision) &&
                     space->store_spare + usage_reserve(vm).store_bytes > 0;

    if (space->free < EXHAUSTED_BELOW || (vm->throttle.is_over_allowance && !may_flush))
        return THROTTLE_BLOCK;
    return is_slowed ? THROTTLE_SLOW : THROTTLE_NONE;
}

/* In a fiber of its own, so that a VMM which is slow to answer delays no other. */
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
    const struct space *space = &latest.space;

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
            log_info("%s: %s", id, space_block_reason(vm) ?: "its writes are no longer held");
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

#define STORE_IS_SHORT "the node's store is short of space (--store-size)"
#define HOST_IS_SHORT "the node's disk is short of space"
#define WRITES_WAIT "its writes wait until there is room: "

const char *space_block_reason(const struct vm *vm)
{
    if (vm->throttle.wanted != THROTTLE_BLOCK)
        return NULL;
    return latest.space.host_is_limit ? WRITES_WAIT HOST_IS_SHORT : WRITES_WAIT STORE_IS_SHORT;
}

const char *space_shortage_reason(void)
{
    const struct space *space = &latest.space;
    /* A writer overdraws a little before it is held, which is no reason to turn others away. */
    int64_t left = space->available + space->margin + MIN(blocked_reserve, 2 * space->margin);

    if (!is_measured || (left >= ALLOWANCE && space->free + space->growth >= 2 * ALLOWANCE))
        return NULL;
    return space->host_is_limit ? HOST_IS_SHORT : STORE_IS_SHORT;
}

int space_prepare_capture(struct vm *vm, bool keeps_running, struct error *err)
{
    const struct space *space = &latest.space;
    int64_t deadline = deadline_in(GROWTH_TIMEOUT);

    if (keeps_running && vm->throttle.is_over_allowance)
        return fail(err, ENOSPC, "%s", space_block_reason(vm) ?: STORE_IS_SHORT);
    if (!is_measured || space->store_spare > MIB(vm->shape.memory_mib))
        return 0;
    TRY(usage_sample(vm, err));

    /* The keeper grows the store once the new sample has gone into the reserve. */
    int64_t needed = usage_reserve(vm).store_bytes;
    while (space->free < needed + SLOW_BELOW && space->growth >= 2 * ALLOWANCE &&
           now_ms() < deadline)
        if (fiber_sleep(SLOWED_INTERVAL_MS) < 0)
            return fail(err, ECANCELED, "the capture was interrupted");
    if (keeps_running && space->free < MAX(needed, latest.reserve.store_bytes - blocked_reserve))
        return fail(err, ENOSPC, "what is left of the node's store is kept for suspending");
    return 0;
}

int space_check_pause(const struct vm *vm, struct error *err)
{
    if (vm->paused || !vm->throttle.is_over_allowance || !space_shortage_reason())
        return 0;
    return fail(err, ENOSPC, "%s; suspend or stop the sandbox instead", space_shortage_reason());
}
