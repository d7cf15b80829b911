#include "services/scheduler/lifecycle/timers.h"

#include "db/sandbox_deadlines.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "services/scheduler/lifecycle/operations.h"

/* A gap this long between two checks suggests that the database was unreachable. */
#define OUTAGE_THRESHOLD SECONDS(10)
/* After an outage, the API needs this long to record which sandboxes were used meanwhile. */
#define OUTAGE_GRACE_PERIOD SECONDS(3)

/* Lists the operations that are due, of one sandbox or, if `sandbox_id` is NULL, of all. */
typedef int due_query(struct db *transaction, const char *sandbox_id, struct due_operation **rows,
                      struct error *err);

/* Checks again under the sandbox's lock, since the sandbox may have been used meanwhile. */
static int start_if_due(const char *sandbox_id, due_query *list_due, struct error *err)
{
    AUTO_TRANSACTION struct transaction transaction = {0};
    AUTO_ROWS struct due_operation *due = NULL;
    struct change *change;

    TRY(transaction_begin(&transaction, sandbox_id, NULL, &change, err));
    TRY(list_due(transaction.db, sandbox_id, &due, err));
    if (!change || !due)
        return 0;
    change_request_operation(change, sandbox_id, due->kind, due->cause);
    TRY(change_reload(change, err));
    TRY(operations_advance(&transaction, err));
    return transaction_commit(&transaction, err);
}

static int start_all_due(due_query *list_due, struct error *err)
{
    AUTO_ROWS struct due_operation *due = NULL;

    TRY(list_due(NULL, NULL, &due, err));
    for (size_t i = 0; i < db_row_count(due); i++)
        if (start_if_due(due[i].sandbox_id, list_due, err) < 0)
            log_warning("%s: %s", due[i].sandbox_id, err->message);
    return 0;
}

/* Call this once for each check that has reached the database. */
static bool is_just_after_outage(void)
{
    static int64_t checked_at, grace_ends_at;

    if (now_ms() > checked_at + OUTAGE_THRESHOLD)
        grace_ends_at = deadline_in(OUTAGE_GRACE_PERIOD);
    checked_at = now_ms();
    return checked_at < grace_ends_at;
}

int timers_check_deadlines(struct error *err)
{
    TRY(db_sandbox_postpone_checks(err));
    if (is_just_after_outage())
        return 0;
    return start_all_due(db_sandbox_list_past_deadline, err);
}

static int list_due_checkpoints(struct db *transaction, const char *sandbox_id,
                                struct due_operation **rows, struct error *err)
{
    int64_t interval_ms = setting_milliseconds(SETTING_CHECKPOINT_INTERVAL);

    return db_sandbox_list_due_checkpoints(transaction, sandbox_id, interval_ms, rows, err);
}

int timers_take_rolling_checkpoints(struct error *err)
{
    return start_all_due(list_due_checkpoints, err);
}
