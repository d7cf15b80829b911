#include "services/scheduler/periodic.h"

#include "bus/history.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "services/scheduler/builds.h"
#include "services/scheduler/lifecycle/operations.h"
#include "services/scheduler/lifecycle/timers.h"
#include "services/scheduler/nodes/node_failure.h"
#include "services/scheduler/placement/retry.h"
#include "services/scheduler/retention.h"
#include "services/scheduler/snapshots/thinning.h"
#include "services/scheduler/templates.h"

struct periodic_task {
    const char *name;
    int (*run)(struct error *err);
    int64_t interval_ms;
    bool runs_when_room_is_freed;
};

static const struct periodic_task tasks[] = {
    {"retry unfinished operations", operations_retry_unfinished, SECONDS(1),
     .runs_when_room_is_freed = true},
    {"look for lost nodes", node_failure_check, SECONDS(1)},
    {"check idle timers", timers_check_deadlines, SECONDS(1)},
    {"take rolling checkpoints", timers_take_rolling_checkpoints, SECONDS(1)},
    {"thin snapshots", thinning_run, SECONDS(1)},
    {"announce pools", templates_announce_pools, SECONDS(1)},
    {"supervise builds", builds_supervise, SECONDS(1)},
    {"delete old builds", builds_delete_old, SECONDS(10)},
    {"keep event history", history_ensure, SECONDS(5)},
    {"delete old records", retention_delete_old_records, SECONDS(10)},
};

/* Logs only the first of a series of failures. */
static void run_task(void *argument)
{
    const struct periodic_task *task = argument;
    bool was_failing = false;

    for (;;) {
        struct error err;
        bool is_failing = task->run(&err) < 0;

        if (is_failing && !was_failing)
            log_warning("%s: %s", task->name, err.message);
        was_failing = is_failing;
        if (task->runs_when_room_is_freed)
            placement_wait_for_retry(deadline_in(task->interval_ms));
        else
            fiber_sleep(task->interval_ms);
    }
}

void periodic_start(void)
{
    for (size_t i = 0; i < COUNT(tasks); i++)
        fiber_spawn(run_task, (void *)&tasks[i]);
}
