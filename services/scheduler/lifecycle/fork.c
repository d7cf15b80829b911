#include "services/scheduler/lifecycle/fork.h"

#include "db/operations.h"
#include "db/orgs.h"

int fork_create_children(struct change *change, const struct snapshot *snapshot, struct error *err)
{
    struct db *db = change->transaction->db;
    struct sandbox *sandbox = &change->sandbox;
    struct operation *fork = &sandbox->operation;
    AUTO_ROWS struct org_refusal_row *refusal = NULL;
    AUTO_OWNING_LIST struct list child_ids = {0};

    TRY(db_org_check_sandbox_quota(db, sandbox->org_id, fork->fork_count, &refusal, err));
    if (refusal) {
        sandbox_fail_operation(sandbox, "quota_exceeded", "%s", refusal->reason);
        return 0;
    }
    for (int64_t i = 0; i < fork->fork_count; i++) {
        struct id id = id_new("sbx_");

        db_sandbox_insert_child(db, id.text, fork->id, snapshot->id.text, snapshot->type);
        change_request_operation(change, id.text, OP_CREATE, CAUSE_NONE);
        list_add_format(&child_ids, "%s", id.text);
    }
    db_operation_set_children(db, fork->id, list_array(&child_ids), snapshot->id.text,
                              fork->guest_stopped_us);
    fork->state = OP_STATE_RUNNING;
    fork->has_children = true;
    return 0;
}

static int delete_children(struct change *change, bool *all_are_deleted, struct error *err)
{
    AUTO_ROWS struct forked_sandbox *children = NULL;

    TRY(db_sandbox_list_children(change->transaction->db, change->sandbox.operation.id, &children,
                                 err));
    for (size_t i = 0; i < db_row_count(children); i++)
        if (!children[i].has_delete_operation)
            change_request_operation(change, children[i].id, OP_DELETE, CAUSE_NONE);
    *all_are_deleted = !children;
    return 0;
}

int fork_check_children(struct change *change, struct error *err)
{
    struct sandbox *sandbox = &change->sandbox;
    AUTO_ROWS struct operation_error_row *unstarted = NULL;
    bool all_are_deleted;

    TRY(db_operation_find_unstarted_child(change->transaction->db, sandbox->operation.id,
                                          &unstarted, err));
    if (!unstarted) {
        sandbox_complete_operation(sandbox, STATE_NONE);
    } else if (sandbox->delete_is_queued) {
        TRY(delete_children(change, &all_are_deleted, err));
        sandbox_cancel_operation(sandbox);
    } else if (unstarted->error) {
        TRY(delete_children(change, &all_are_deleted, err));
        if (all_are_deleted)
            sandbox_fail_operation(sandbox, unstarted->error_code,
                                   "a copy did not start, so none is kept: %s", unstarted->error);
    }
    return 0;
}
