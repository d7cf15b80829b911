/* Launches and supervises the VMM processes. They are the keeper's children, and die with it. */
#pragma once

#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/list.h"
#include "lib/map.h"
#include "schemas/codec/record.h"
#include "services/keeper/vmm/console.h"
#include "services/keeper/vmm/disk_watch.h"

struct vmm {
    struct id id;      /* of its VM */
    pid_t pid;         /* 0 once it has exited */
    pid_t file_server; /* its berth-lazyfs; 0 if it has none, or that has exited */
    int network;       /* its network namespace, or -1 if it is not running */
    struct disk_watch disk;
    struct console console;
    struct id tenure;     /* of the lease that it runs under; empty if it needs no lease */
    bool stopped;         /* by SIGSTOP, because that lease is not valid */
    bool awaits_snapshot; /* it was launched with neither a snapshot nor a boot image */
    bool is_killed;       /* it and its file server have been sent SIGKILL */
    char *kill_reason;    /* why it is being killed, if a reason was given */
    char *cause;          /* why it ended; NULL until it has */
    struct condition ended;
};

/* Every VMM that has not been freed, by VM id. */
extern struct map vmms;
/* The names of the builds of the VMMs that are installed on the host now. */
extern struct list vmm_builds;

/* Copies the host's VMMs into the state directory, and creates the PID namespace for children. */
int vmms_set_up(struct error *err) MUST_CHECK;
/* A fiber's entry point. Stops each VMM while its lease is not valid, and continues it after. */
void vmms_enforce_lease_loop(void *argument);

/* Starts a VMM in a jail, and returns once its program has been executed. */
int vmm_launch(const struct keeper_launch *request, struct error *err) MUST_CHECK;
/* Gives a snapshot to a VMM that was launched without one. */
int vmm_attach_snapshot(const struct keeper_furnish *request, struct error *err) MUST_CHECK;
/* Fails with -ESRCH if the VM's VMM is not running. */
int vmm_find_running(const char *vm_id, struct vmm **vmm, struct error *err) MUST_CHECK;
/* Opens one of the VMM's files in /proc for reading. Sets `*fd` to -1 on failure. */
int vmm_open_proc(const struct vmm *vmm, const char *name, int *fd, struct error *err);
/* Sends SIGKILL, unless the VMM has exited. Accepts NULL. */
void vmm_kill(struct vmm *vmm);
/* Like vmm_kill. The first reason given is reported as the cause of the VMM's end. */
void vmm_kill_with_reason(struct vmm *vmm, const char *reason);
/* Frees a VMM that has ended. Accepts NULL. */
void vmm_free(struct vmm *vmm);
