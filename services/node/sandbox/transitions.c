#include "services/node/sandbox/transitions.h"

#include "lib/text.h"

/* The columns are PHASE_NO_VM, PHASE_RUNNING and PHASE_PAUSED. */
static const enum action actions[INPUT_COUNT][PHASE_COUNT] = {
    /* clang-format off */
    [INPUT_PLACED]   = {ACTION_START_VM,      ACTION_REPLACE_VM,         ACTION_REPLACE_VM},
    [INPUT_RUN]      = {ACTION_REPORT_NO_VM,  ACTION_RUN_VM,             ACTION_RUN_VM},
    [INPUT_PAUSE]    = {ACTION_REPORT_NO_VM,  ACTION_PAUSE_VM,           ACTION_PAUSE_VM},
    [INPUT_SUSPEND]  = {ACTION_FINISH_UPLOAD, ACTION_SUSPEND_VM,         ACTION_SUSPEND_VM},
    [INPUT_STOP]     = {ACTION_FINISH_UPLOAD, ACTION_STOP_VM,            ACTION_STOP_VM},
    [INPUT_DELETE]   = {ACTION_DESTROY_VM,    ACTION_DESTROY_VM,         ACTION_DESTROY_VM},
    [INPUT_VM_ENDED] = {ACTION_NONE,          ACTION_FAIL_VM_ENDED,      ACTION_FAIL_VM_ENDED},
    [INPUT_REVOKED]  = {ACTION_NONE,          ACTION_REVOKE_VM,          ACTION_REVOKE_VM},
    [INPUT_ADOPTED]  = {ACTION_NONE,          ACTION_RECOVER_ADOPTED_VM, ACTION_RECOVER_ADOPTED_VM},

    [INPUT_GUEST_UNRESPONSIVE] = {ACTION_NONE, ACTION_RESUME_HALTED_VM,  ACTION_NONE},
    [INPUT_NETWORK_READY]      = {ACTION_NONE, ACTION_UPDATE_NETWORK,    ACTION_NONE},
    /* clang-format on */
};

enum action node_action_for(enum phase phase, enum input input)
{
    return actions[input][phase];
}

enum input node_input_for(enum sandbox_state desired)
{
    switch (desired) {
    case STATE_RUNNING:
        return INPUT_RUN;
    case STATE_PAUSED:
        return INPUT_PAUSE;
    case STATE_SUSPENDED:
        return INPUT_SUSPEND;
    case STATE_STOPPED:
        return INPUT_STOP;
    case STATE_DELETED:
        return INPUT_DELETE;
    default:
        return INPUT_NONE;
    }
}

enum spec_status node_spec_status(const struct sandbox_spec *spec, struct sandbox_progress progress)
{
    /* A spec for an earlier instance may be older than a deletion that this instance never saw. */
    if (!text_equal(spec->incarnation, progress.instance_id))
        return SPEC_STALE;
    if (spec->revision < progress.reported_revision || spec->revision < progress.deleted_revision)
        return SPEC_STALE;
    if (spec->revision == progress.reported_revision)
        return SPEC_REPEAT;

    /* A rollback `replaces` the previous generation's VM, which is kept until the new one works. */
    int64_t expected_generation = progress.generation + (spec->replaces ? 1 : 0);
    if (progress.has_vm && spec->generation != expected_generation)
        return SPEC_NEW_GENERATION;
    return SPEC_NEW;
}

bool node_spec_is_deletion(const struct sandbox_spec *spec, const char *instance_id)
{
    return spec->desired == STATE_DELETED && text_equal(spec->incarnation, instance_id);
}
