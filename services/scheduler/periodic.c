#include "services/scheduler/periodic.h"

#include "bus/history.h"
#include "lib/log.h"
#include "services/scheduler/builds.h"
#include "services/scheduler/lifecycle/timers.h"
#include "services/scheduler/lifecycle/transitions.h"
#include "services/scheduler/nodes/node_failure.h"
#include "services/scheduler/retention.h"
#include "services/scheduler/snapshots/thinning.h"
#include "services/scheduler/templates.h"

#define QUEUE_REMEMBERED SECONDS(5)

struct chore {
    const char *name;
    int (*run)(struct error *err);
    int64_t period_ms;
    bool due;
    struct condition brought_forward;
};

/* When an operation was last left to wait for room. One that still waits is tried each second. */
static int64_t queued_at;

/* Oldest first, so that those who wait for room get it in turn. */
static int resume_operations(struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    int count =
        untyped_query(NULL, &rows, err,
                      "SELECT sandbox_id FROM operations WHERE completed_at IS NULL"
                      "  AND (coalesce(started_at, created_at) < now() - interval '1 second'"
                      "    OR (state = 'queued' AND progress <> 'queued'))"
                      " GROUP BY sandbox_id ORDER BY min(position) LIMIT 1000");

    for (int row = 0; row < count; row++)
        if (advance_sandbox(untyped_text(rows, row, "sandbox_id"), err) < 0)
            log_warning("%s: %s", untyped_text(rows, row, "sandbox_id"), err->message);
    return count;
}

static struct chore chores[] = {
    {"resume operations", resume_operations, SECONDS(1)},
    {"look for lost nodes", losses_check, SECONDS(1)},
    {"check idle clocks", clocks_check_idleness, SECONDS(1)},
    {"take rolling checkpoints", clocks_roll_checkpoints, SECONDS(1)},
    {"thin snapshots", snapshots_thin, SECONDS(1)},
    {"announce pools", catalog_announce_pools, SECONDS(1)},
    {"supervise builds", builds_supervise, SECONDS(1)},
    {"forget old builds", builds_forget_the_old, SECONDS(10)},
    {"keep event history", history_ensure, SECONDS(5)},
    {"forget old records", retention_enforce, SECONDS(10)},
};

static void repeat(void *argument)
{
    struct chore *chore = argument;

    for (bool was_failing = false;;) {
        struct error err;

        chore->due = false;

        bool failing = chore->run(&err) < 0;
        if (failing && !was_failing)
            log_warning("%s: %s", chore->name, err.message);
        was_failing = failing;
        if (!chore->due)
            condition_wait(&chore->brought_forward, deadline_in(chore->period_ms));
    }
}

void upkeep_start(void)
{
    for (size_t i = 0; i < COUNT(chores); i++)
        fiber_spawn(repeat, &chores[i]);
}

void upkeep_note_queue(void)
{
    queued_at = now_ms();
}

void upkeep_retry_queued(void)
{
    if (now_ms() > queued_at + QUEUE_REMEMBERED)
        return;
    chores[0].due = true;
    condition_broadcast(&chores[0].brought_forward);
}
