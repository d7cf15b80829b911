#include "services/node/space/free_space.h"

#include <sys/param.h>

#include "lib/async/worker.h"
#include "services/node/space/usage.h"

/* The reserve is saved again only when it has changed by this much. */
#define RESERVE_PRECISION MIB(16)
#define GROWTH_TIMEOUT SECONDS(30)
#define GROWTH_POLL_INTERVAL_MS 100

#define STORE_IS_SHORT "the node's store is short of space (--store-size)"
#define HOST_IS_SHORT "the node's disk is short of space"
#define WRITES_WAIT "its writes wait until there is room: "

struct measurement {
    struct space_reserve reserve;
    struct space space;
};

static struct measurement latest;
static bool is_measured;
static int64_t blocked_reserve;

static int measure_in_worker(void *argument, struct error *err)
{
    static struct space_reserve saved = {-RESERVE_PRECISION};
    struct measurement *measurement = argument;
    const struct space_reserve *reserve = &measurement->reserve;
    int64_t change = llabs(reserve->store_bytes - saved.store_bytes) +
                     llabs(reserve->objects_bytes - saved.objects_bytes);

    /* If the store is too full to save the reserve, the next measurement tries again. */
    if (change >= RESERVE_PRECISION && space_save_reserve(reserve, err) == 0)
        saved = *reserve;
    return space_measure(reserve, &measurement->space, err);
}

int space_update(struct space_reserve reserve, int64_t blocked_bytes, struct error *err)
{
    struct measurement measurement = {.reserve = reserve};

    blocked_reserve = blocked_bytes;
    TRY(worker_run(measure_in_worker, &measurement, err));
    latest = measurement;
    is_measured = true;
    return 0;
}

const struct space *space_latest(void)
{
    return &latest.space;
}

const char *space_block_reason(const struct vm *vm)
{
    if (vm->throttle.wanted != THROTTLE_BLOCK)
        return NULL;
    return latest.space.host_is_limit ? WRITES_WAIT HOST_IS_SHORT : WRITES_WAIT STORE_IS_SHORT;
}

const char *space_shortage_reason(void)
{
    const struct space *space = &latest.space;
    /*
     * A VM writes a little too much before it is blocked, which should not keep new sandboxes out.
     */
    int64_t left = space->available + space->margin + MIN(blocked_reserve, 2 * space->margin);

    if (!is_measured ||
        (left >= WRITE_ALLOWANCE && space->free + space->growth >= 2 * WRITE_ALLOWANCE))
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
    while (space->free < needed + SLOW_BELOW && space->growth >= 2 * WRITE_ALLOWANCE &&
           now_ms() < deadline)
        if (fiber_sleep(GROWTH_POLL_INTERVAL_MS) < 0)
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
