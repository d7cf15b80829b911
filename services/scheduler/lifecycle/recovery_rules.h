/*
 * Decides what becomes of a sandbox whose VM has ended unexpectedly or never started. This module
 * is pure; recovery.c and salvaged_disks.c use it.
 *
 * Before a node reports the end of a VM, it saves the VM's disk as a snapshot, and the sandbox
 * boots from that. The sandbox goes back to an earlier snapshot only if its disk is gone.
 */
#pragma once

#include "common/vm_end.h"
#include "lib/clock.h"
#include "services/scheduler/lifecycle/sandbox.h"

/* A guest that ends more often than this within the window is not started again automatically. */
#define RECOVERY_WINDOW MINUTES(10)
#define MAX_CRASHES 3
#define MAX_REBOOTS 10

struct vm_loss {
    enum vm_end end;
    const char *error_code; /* for the operation that is waiting for the node, if there is one */
    const char *cause;
};

/* What the decision needs to know from other tables. */
struct recovery_facts {
    bool capture_is_durable;    /* of the snapshot that the operation was taking */
    bool source_is_unreachable; /* the only copy of the sandbox's source is on a lost node */
    int recent_recoveries;      /* from the same kind of end, within RECOVERY_WINDOW */
};

enum recovery_outcome {
    RECOVERY_COMPLETE_OPERATION, /* a suspend or a stop was finished but for the node's report */
    RECOVERY_NOT_STARTED,        /* the sandbox had no VM before the operation */
    RECOVERY_STOP,               /* the guest powered off */
    RECOVERY_FAIL,               /* there is nothing that the sandbox can continue from */
    RECOVERY_LIMIT_REACHED,      /* the guest has ended too often */
    RECOVERY_SUSPEND, /* treat the sandbox as suspended, with its source as the snapshot */
};

struct recovery_decision {
    enum recovery_outcome outcome;
    bool was_running;   /* as opposed to paused, so it should run again when it can */
    bool from_disk;     /* the source is the VM's own disk */
    bool notifies_user; /* record the recovery, and publish sandbox.recovered */
    bool restarts;      /* queue a restore ahead of all other operations */
};

/* What to do with a sandbox when its whole node has been declared lost. */
enum node_loss_action {
    NODE_LOSS_COMPLETE_DELETE,
    NODE_LOSS_REQUEUE, /* nobody has used the new VM yet, so another node can start it afresh */
    NODE_LOSS_RECOVER, /* treat it as the loss of its VM */
};

/* How a disk that a node has saved relates to the sandbox. */
enum salvaged_disk_age {
    DISK_IS_CURRENT,  /* it belongs to the VM that the sandbox is recorded as having */
    DISK_WAS_MISSING, /* the sandbox was recovered without it, and has not run since */
    DISK_IS_SUPERSEDED,
};

struct recovery_decision recovery_decide(const struct sandbox *sandbox, enum vm_end end,
                                         const struct recovery_facts *facts);
/*
 * Applies a decision, and fails the operation that was waiting for the node. For
 * RECOVERY_COMPLETE_OPERATION, call report_apply_success instead.
 */
void recovery_apply(struct sandbox *sandbox, const struct vm_loss *loss,
                    const struct recovery_decision *decision);
enum node_loss_action recovery_decide_node_loss(const struct sandbox *sandbox);
/* `generation` is that of the VM whose disk the node has saved. */
enum salvaged_disk_age recovery_classify_disk(const struct sandbox *sandbox, const char *node_id,
                                              int64_t generation);
/* Makes a disk that is DISK_IS_CURRENT the source, ready for the report of the VM's end. */
void recovery_keep_disk(struct sandbox *sandbox, const char *snapshot_id);
/* Makes a disk that is DISK_WAS_MISSING the source, now that its node has come back. */
void recovery_return_to_disk(struct sandbox *sandbox, const char *snapshot_id, const char *node_id);
