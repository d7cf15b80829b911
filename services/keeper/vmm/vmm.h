/* The VMM processes. They are the keeper's children, and none outlives it. */
#pragma once

#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/list.h"
#include "lib/map.h"
#include "schemas/codec/record.h"
#include "services/keeper/vmm/console.h"

struct vmm {
    struct id id;
    pid_t pid;
    int network; /* its namespace, while it runs */
    int disk;    /* these two are disk.c's */
    bool lost_write;
    struct console console;
    struct id tenure;     /* whose lease it runs under; empty if it needs none */
    bool stopped;         /* for want of that lease */
    bool awaits_snapshot; /* it has neither a snapshot nor a boot image yet */
    char *kill_reason;    /* why it is being killed, if that was given */
    char *cause;          /* of its end; NULL until then */
    struct condition ended;
};

/* By VM id, until freed. */
extern struct map vmms;
/* The build of each VMM that the host has now. */
extern struct list vmm_builds;

int vmms_set_up(struct error *err) MUST_CHECK;
/* Blocks until all are gone. */
void vmms_kill_all(void);

/* Returns once the VMM's program is running. */
int vmm_launch(const struct keeper_launch *request, struct error *err) MUST_CHECK;
int vmm_attach_snapshot(const struct keeper_furnish *request, struct error *err) MUST_CHECK;
int vmm_find_running(const char *vm_id, struct vmm **vmm, struct error *err) MUST_CHECK;
/* Opens one of its files in /proc for reading. */
int vmm_open_proc(const struct vmm *vmm, const char *name, struct error *err) MUST_CHECK;
/* Both take NULL. Only one that has ended may be freed. */
void vmm_kill(struct vmm *vmm);
void vmm_free(struct vmm *vmm);
