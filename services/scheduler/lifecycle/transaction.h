/*
 * A change to one sandbox: a transaction that holds the lock on its row, and the events that are
 * published if it commits. The lock is what lets several schedulers run at once. Writes are
 * deferred, so one that fails makes the next reload or the commit fail.
 */
#pragma once

#include "bus/bus.h"
#include "lib/list.h"
#include "lib/postgres/query.h"

#define AUTO_CHANGE AUTO(change_done)

struct change {
    const char *sandbox_id;
    struct db *transaction;
    /* The sandbox and its node, and its oldest unfinished operation as `op_…`. */
    PGresult *row;
    const char *cause;                   /* the id of the event that is being handled, if any */
    const struct sandbox_report *report; /* that event's, if it has a current one */
    struct list outbox;
    bool op_has_ended; /* since `row` was read */
    bool tells_node;   /* the whole desired state, as it is at the commit */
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
/* Adds an operation on this sandbox or another of its organization. `cause` may be NULL. */
void change_request(struct change *change, const char *sandbox_id, const char *kind,
                    const char *cause);

/* Adds one ahead of whatever is queued, which was asked of a running sandbox; and reloads.
 * `arguments` is a JSON object. */
int change_wake_first(struct change *change, const char *kind, const char *cause,
                      const char *arguments, struct error *err) MUST_CHECK;

/* Whether a sandbox in this state has a VM. */
bool state_is_resident(const char *state);
