/*
 * Decides what the node does with a sandbox. These are pure functions: actor.c calls them, and
 * actions.c carries out the result.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "schemas/codec/record.h"

/* A sandbox's state on this node, which has fewer cases than the state that users see. */
enum phase {
    PHASE_NO_VM, /* no VM serves it yet, or any longer */
    PHASE_RUNNING,
    PHASE_PAUSED,
    PHASE_COUNT
};

/* The things that can happen to a sandbox. */
enum input {
    INPUT_NONE,

    /*
     * A new spec has arrived. It either places the sandbox on this node, or changes its desired
     * state.
     */
    INPUT_PLACED,
    INPUT_RUN,
    INPUT_PAUSE,
    INPUT_SUSPEND,
    INPUT_STOP,
    INPUT_DELETE,

    INPUT_VM_ENDED,           /* its VMM has exited unexpectedly */
    INPUT_REVOKED,            /* its VM's generation is no longer the current one */
    INPUT_ADOPTED,            /* this service has restarted, perhaps during an action */
    INPUT_GUEST_UNRESPONSIVE, /* its agent did not answer a poll */
    INPUT_NETWORK_READY,      /* the gateway has confirmed a policy after the wait timed out */
    INPUT_COUNT
};

enum action {
    ACTION_NONE,
    ACTION_START_VM,
    ACTION_REPLACE_VM,
    ACTION_RUN_VM,
    ACTION_PAUSE_VM,
    ACTION_SUSPEND_VM,
    ACTION_STOP_VM,
    ACTION_FINISH_UPLOAD,
    ACTION_DESTROY_VM,
    ACTION_REVOKE_VM,
    ACTION_FAIL_VM_ENDED,
    ACTION_REPORT_NO_VM,
    ACTION_RECOVER_ADOPTED_VM,
    ACTION_RESUME_HALTED_VM,
    ACTION_UPDATE_NETWORK,
    ACTION_COUNT
};

/* What the node knows about a sandbox when it judges a spec. Unknown numbers are 0. */
struct sandbox_progress {
    const char *instance_id;   /* of this run of the node service */
    int64_t reported_revision; /* the last revision that has been reported on */
    int64_t deleted_revision;  /* the revision that deletes the sandbox, if it has arrived */
    bool has_vm;
    int64_t generation; /* of that VM */
};

enum spec_status {
    SPEC_STALE,          /* ignore it */
    SPEC_REPEAT,         /* publish the last report again */
    SPEC_NEW,            /* act on it */
    SPEC_NEW_GENERATION, /* revoke the current VM, and then act on it */
};

/* Judges a spec, which may have been delayed, repeated or reordered on the bus. */
enum spec_status node_spec_status(const struct sandbox_spec *spec,
                                  struct sandbox_progress progress);
/* Returns whether the spec deletes its sandbox, and is addressed to this instance. */
bool node_spec_is_deletion(const struct sandbox_spec *spec, const char *instance_id);
/* Returns the input for a desired state, or INPUT_NONE if a node cannot be asked for that state. */
enum input node_input_for(enum sandbox_state desired);
enum action node_action_for(enum phase phase, enum input input);
