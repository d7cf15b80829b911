/*
 * A change to one sandbox: a transaction that holds the lock on its row, and the events that are
 * published if it commits. The lock is what lets several schedulers run at once.
 */
#pragma once

#include "bus/bus.h"
#include "lib/db.h"
#include "lib/list.h"

#define AUTO_CHANGE AUTO(change_done)

struct change {
    const char *sandbox_id;
    struct db *transaction;
    /* The sandbox, with its node's `incarnation` and `node_…`, and its oldest unfinished operation
     * as `op_…`. */
    PGresult *row;
    const char *cause; /* the id of the event that is being handled, if any */
    struct list outbox;
    bool freed_room;
};

/* Returns 0 if there is no such sandbox, and 1 if there is. */
int change_begin(struct change *change, const char *sandbox_id, const struct bus_event *cause,
                 struct error *err) MUST_CHECK;
/* Reads `row` again after a write. */
int change_reload(struct change *change, struct error *err) MUST_CHECK;
int change_commit(struct change *change, struct error *err) MUST_CHECK;
void change_done(struct change *change);

const char *change_text(const struct change *change, const char *column);
int64_t change_integer(const struct change *change, const char *column);
/* Whether the oldest unfinished operation has been told to the node, whose report will end it. */
bool change_awaits_node(const struct change *change);

/* Queues an event, in the sandbox's organization, for after the commit. */
void change_publish(struct change *change, struct publication publication);
/* Queues the sandbox's whole desired state for its node. */
void change_tell_node(struct change *change);
/* Adds an operation on this sandbox or another of its organization. `cause` may be NULL. */
int change_request(struct change *change, const char *sandbox_id, const char *kind,
                   const char *cause, struct error *err) MUST_CHECK;

/* Adds one ahead of whatever is queued, which was asked of a running sandbox; and reloads. */
int change_wake_first(struct change *change, const char *kind, const char *cause, struct error *err)
    MUST_CHECK;
/*
 * Records a state; one in which a sandbox has no VM takes it off its node. `failure` may be NULL.
 */
int change_settle(struct change *change, const char *state, const char *failure, struct error *err)
    MUST_CHECK;
/* Ends the oldest unfinished operation as succeeded, failed or canceled, and reloads. Gives 1. */
int change_finish_operation(struct change *change, const char *state, const char *error_code,
                            const char *error, struct error *err) MUST_CHECK;
/* The same, as failed. */
int change_refuse(struct change *change, const char *error_code, struct error *err,
                  const char *format, ...) PRINTF(4, 5) MUST_CHECK;

/* Whether a sandbox in this state has a VM. */
bool state_is_resident(const char *state);
