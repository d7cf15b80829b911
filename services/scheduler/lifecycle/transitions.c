#include "services/scheduler/lifecycle/transitions.h"

#include "services/scheduler/amend.h"
#include "services/scheduler/express.h"
#include "services/scheduler/lifecycle/fork.h"
#include "services/scheduler/lifecycle/sandbox.h"
#include "services/scheduler/nodes/node_failure.h"
#include "services/scheduler/placement/placement.h"
#include "services/scheduler/snapshots/thinning.h"

/* A deletion that a node has not confirmed is recorded after this long. */
#define DELETE_TIMEOUT MINUTES(15)

struct transition;

/* Returns 1 if the operation has ended, and 0 if it is in flight or waits for room. */
typedef int move(struct change *change, const struct transition *transition, struct error *err);

static move tell, capture, place, boot, roll_back, reuse, branch, amend, note, stay;

/*
 * The first row that matches applies; with none, the operation is refused. A NULL `from` matches
 * any state, and a NULL `meanwhile` or `goal` is the state that the sandbox is in.
 */
static const struct transition {
    const char *kind, *from;
    move *move;
    const char *meanwhile, *goal;
} transitions[] = {
    /* clang-format off */
    {"create_sandbox",     "creating",  place,     "creating",   "running"},
    {"delete_sandbox",     NULL,        tell,      "deleting",   "deleted"},

    {"pause_sandbox",      "running",   tell,      "pausing",    "paused"},
    {"pause_sandbox",      "paused",    stay},
    {"suspend_sandbox",    "running",   capture,   "suspending", "suspended"},
    {"suspend_sandbox",    "paused",    capture,   "suspending", "suspended"},
    {"suspend_sandbox",    "suspended", stay},
    {"wake_sandbox",       "paused",    tell,      "resuming",   "running"},
    {"wake_sandbox",       "suspended", place,     "restoring",  "running"},
    {"wake_sandbox",       "running",   stay},
    {"restore_sandbox",    "failed",    place,     "restoring",  "running"},

    {"stop_sandbox",       "running",   capture,   "stopping",   "stopped"},
    {"stop_sandbox",       "paused",    capture,   "stopping",   "stopped"},
    {"stop_sandbox",       "suspended", tell,      "stopping",   "stopped"},
    {"stop_sandbox",       "stopped",   stay},
    {"start_sandbox",      "stopped",   boot,      "starting",   "running"},
    {"start_sandbox",      "suspended", boot,      "starting",   "running"},
    {"start_sandbox",      "failed",    boot,      "starting",   "running"},
    {"start_sandbox",      "paused",    tell,      "resuming",   "running"},
    {"start_sandbox",      "running",   stay},

    {"checkpoint_sandbox", "running",   capture},
    {"checkpoint_sandbox", "paused",    capture},
    {"checkpoint_sandbox", "suspended", reuse},
    {"checkpoint_sandbox", "stopped",   reuse},
    {"rollback_sandbox",   NULL,        roll_back, "restoring",  "running"},
    {"fork_sandbox",       NULL,        branch},

    {"update_sandbox",            NULL, amend},
    {"enable_sandbox_snapshots",  NULL, note},
    {"disable_sandbox_snapshots", NULL, note},
    /* clang-format on */
};

/* Where no row has the first kind, those of the second apply. */
static const struct {
    const char *kind, *like;
} likenesses[] = {
    {"resume_sandbox", "wake_sandbox"},
    {"restore_sandbox", "wake_sandbox"},
    {"kill_sandbox", "stop_sandbox"},
};

static const struct transition *find_transition(const char *kind, const char *state)
{
    for (const struct transition *row = transitions; row < transitions + COUNT(transitions); row++)
        if (text_equal(row->kind, kind) && (!row->from || text_equal(row->from, state)))
            return row;
    for (size_t i = 0; i < COUNT(likenesses); i++)
        if (text_equal(likenesses[i].kind, kind))
            return find_transition(likenesses[i].like, state);
    return NULL;
}

/* `snapshot` is what a VM that is placed on `node_id` starts from, and otherwise what is taken. */
static int launch(struct change *change, const struct transition *transition, const char *node_id,
                  struct snapshot snapshot)
{
    const char *state = change_text(change, "state");

    db_defer(change->transaction,
             "WITH started AS (UPDATE operations SET state = 'running', progress = $3,"
             "  started_at = clock_timestamp(), activates = $5::text IS NOT NULL, prior_state = $6,"
             "  snapshot_id = nullif($7, ''), snapshot_type = $8 WHERE id = $2)"
             " UPDATE sandboxes SET state = $3, desired = $4, revision = revision + 1,"
             "  generation = generation + ($5 IS NOT NULL)::int, node_id = coalesce($5, node_id),"
             "  updated_at = now() WHERE id = $1",
             change->sandbox_id, change_text(change, "op_id"), transition->meanwhile ?: state,
             transition->goal ?: state, node_id, state, snapshot.id.text, snapshot.type);
    change->tells_node = true;
    return 0;
}

static int stay(struct change *change, const struct transition *transition UNUSED,
                struct error *err UNUSED)
{
    return change_succeed(change, NULL);
}

/* A sandbox that is on no node reaches its goal at once. */
static int tell(struct change *change, const struct transition *transition,
                struct error *err UNUSED)
{
    if (change_text(change, "node_id"))
        return launch(change, transition, NULL, (struct snapshot){0});
    return change_succeed(change, transition->goal);
}

static int capture(struct change *change, const struct transition *transition,
                   struct error *err UNUSED)
{
    struct snapshot snapshot = {id_new("snap_"),
                                text_equal(transition->goal, "stopped") ? "disk" : "full"};

    snapshot_begin(change, &snapshot);
    return launch(change, transition, NULL, snapshot);
}

static int place_from(struct change *change, const struct transition *transition,
                      struct snapshot source, struct error *err)
{
    struct id node_id = id_copy(change_text(change, "node_id"));
    int found = *node_id.text ? 1 : place_find_node(change, &source, &node_id, err);

    if (found != -ENOSPC && found != -EDQUOT)
        return found > 0 ? launch(change, transition, node_id.text, source) : found;

    struct error refusal = *err;
    if (text_equal(change_text(change, "state"), "creating"))
        change_settle(change, "failed", refusal.message);
    return change_fail(change, "failed",
                       found == -EDQUOT ? "quota_exceeded" : "capacity_unavailable",
                       refusal.message);
}

static int place(struct change *change, const struct transition *transition, struct error *err)
{
    struct snapshot source = snapshot_source_of(change);

    if (!text_equal(change_text(change, "state"), "creating") && !snapshot_is_taken(&source))
        return change_refuse(change, "conflict", "the sandbox has no snapshot to go on from");
    return place_from(change, transition, source, err);
}

static int boot(struct change *change, const struct transition *transition, struct error *err)
{
    struct snapshot source = snapshot_source_of(change);

    if (snapshot_is_taken(&source))
        source.type = "disk";
    return place_from(change, transition, source, err);
}

static int roll_back(struct change *change, const struct transition *transition, struct error *err)
{
    struct snapshot snapshot;
    int refused = snapshot_find(change, &snapshot, err);

    return refused ?: place_from(change, transition, snapshot, err);
}

/* A sandbox with no VM is its latest snapshot already. */
static int reuse(struct change *change, const struct transition *transition, struct error *err)
{
    return snapshot_keep_source(change, err) ?: stay(change, transition, err);
}

static int branch(struct change *change, const struct transition *transition, struct error *err)
{
    struct snapshot snapshot = snapshot_source_of(change);

    if (change_text(change, "op_snapshot_name")) {
        int refused = snapshot_find(change, &snapshot, err);

        if (refused)
            return refused;
    } else if (change_text(change, "node_id")) {
        return capture(change, transition, err);
    } else if (text_equal(change_text(change, "state"), "failed")) {
        return change_refuse(change, "conflict", "name a snapshot to fork a failed sandbox");
    }
    return copies_make(change, &snapshot, err);
}

static int amend(struct change *change, const struct transition *transition, struct error *err)
{
    return amend_record(change, err) ?: tell(change, transition, err);
}

static int note(struct change *change, const struct transition *transition, struct error *err)
{
    return amend_record(change, err) ?: stay(change, transition, err);
}

/* Returns as a move does. */
static int start_oldest(struct change *change, struct error *err)
{
    const char *kind = change_text(change, "op_kind"), *state = change_text(change, "state");
    const struct transition *transition = find_transition(kind, state);

    if (untyped_boolean(change->row, 0, "op_copying"))
        return copies_await(change, err);
    if (untyped_boolean(change->row, 0, "op_superseded") && !text_equal(kind, "delete_sandbox"))
        return change_cancel(change);
    if (change_awaits_node(change))
        return 0;
    if (!transition || (text_equal(state, "deleted") && !text_equal(transition->goal, state)))
        return change_refuse(change, "conflict", "%s does not apply to a sandbox that is %s", kind,
                             state);
    return transition->move(change, transition, err);
}

int advance(struct change *change, struct error *err)
{
    for (int ended = 1; ended;) {
        /* One that has been added since has a sandbox.requested of its own. */
        if (change->op_has_ended && untyped_boolean(change->row, 0, "op_is_last"))
            return 0;
        if (change->op_has_ended)
            TRY(change_reload(change, err));
        TRY(ended = change_text(change, "op_id") ? start_oldest(change, err) : 0);
    }
    return 0;
}

/*
 * Silence shows nothing about what a node has done. So an operation waits for the node's report, or
 * until the node's lease has lapsed and it is given up. Only a deletion need not know the outcome:
 * a VM that the node still has when it returns is revoked.
 */
static void wait_for_node(struct change *change)
{
    if (text_equal(change_text(change, "desired"), "deleted") &&
        change_integer(change, "op_age_ms") > DELETE_TIMEOUT && losses_are_known()) {
        change_succeed(change, "deleted");
        return;
    }

    const char *progress = untyped_boolean(change->row, 0, "node_is_alive")
                               ? change_text(change, "state")
                               : "waiting for its node, which does not answer; see the node's log";
    db_defer(change->transaction,
             "UPDATE operations SET progress = $2 WHERE id = $1 AND progress <> $2",
             change_text(change, "op_id"), progress);
}

int advance_sandbox(const char *sandbox_id, struct error *err)
{
    AUTO_CHANGE struct change change = {0};
    int found = change_begin(&change, sandbox_id, NULL, err);

    if (found <= 0)
        return found;
    if (change_awaits_node(&change))
        wait_for_node(&change);
    change.tells_node = true;
    TRY(advance(&change, err));
    return change_commit(&change, err);
}

static int advance_after(const char *sandbox_id, struct bus_event *event, struct error *err)
{
    AUTO_CHANGE struct change change = {0};
    int found = change_begin(&change, sandbox_id, event, err);

    if (found <= 0)
        return found;
    TRY(advance(&change, err));
    return change_commit(&change, err);
}

int advance_requested(struct bus_event *event, struct error *err)
{
    return express_place(event, err) ?: advance_after(event->subject_id.text, event, err);
}

int advance_parent(struct bus_event *event, struct error *err)
{
    const struct operation_outcome *outcome = event->body;
    bool may_end_fork =
        outcome->parent_id && (outcome->kind == OP_CREATE || outcome->kind == OP_DELETE);
    int awaited = may_end_fork
                      ? untyped_query(NULL, NULL, err,
                                      "SELECT FROM operations WHERE sandbox_id = $1"
                                      "  AND completed_at IS NULL AND result -> 'sandbox_ids' ? $2",
                                      outcome->parent_id, outcome->sandbox_id)
                      : 0;

    return awaited > 0 ? advance_after(outcome->parent_id, event, err) : awaited;
}
