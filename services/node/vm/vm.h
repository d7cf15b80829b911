/* One VM, from its files to its end. It has one owner, and serves at most one sandbox. */
#pragma once

#include <sys/queue.h>

#include "bus/bus.h"
#include "common/keeper_client.h"
#include "common/vm_end.h"
#include "lib/net/stream.h"
#include "services/node/monitor/space_monitor.h"
#include "services/node/space/usage.h"

#define AUTO_VM AUTO(release_vm)
/* The VMM's control socket, in the VM's shared directory. */
#define VM_CONTROL "control"

/* A VMM that is launched ahead has no guest until vm_attach_snapshot. */
enum vm_launch { VM_BOOT, VM_RESTORE, VM_PRESTART };

/* A fiber that uses a VM without owning it. It is cancelled, and waited for, before the VM goes. */
struct vm_user {
    LIST_ENTRY(vm_user) link;
    struct vm *vm;
    struct fiber *fiber;
};

struct vm {
    struct id id;
    struct shape shape;
    const struct machine *machine;
    const struct driver *driver;
    struct id snapshot_id; /* that it started from */
    bool restored;         /* with that snapshot's memory, and not just its disk */
    struct id latest_id;   /* whose memory it last restored or captured; empty after a boot */
    bool prestarted;       /* its VMM runs, and waits for a snapshot */
    bool all_pages;        /* that snapshot has gone, so the capture in hand cannot build on it */
    bool paused;           /* or possibly so */
    bool awaits_identity;  /* restored, and its programs are frozen until it has an identity */
    bool busy;             /* in the last few seconds */

    bool record_is_durable; /* its record is on the host's disk, so a power cut would not orphan it
                             */
    struct condition record_flushed;

    int64_t guest_cpu_us, vmm_cpu_us; /* these three are activity.c's */
    int64_t next_poll_at;

    struct space_usage usage;
    struct throttle_state throttle;

    struct stream *control; /* these four are control.c's */
    bool control_in_use;
    bool control_is_slow; /* the exchange in hand may take long */
    struct condition control_released;

    struct stream *agent; /* an idle connection to the agent */
    LIST_HEAD(, vm_user) users;
    size_t user_count;
    struct condition user_left;

    struct fiber *watcher;
    const struct keeper_ended *end; /* NULL while the VMM runs */
    void (*on_end)(void *owner);    /* called when it ends by itself; must not wait */
    void *owner;
};

/* A VM with no files and no VMM yet. `id` is new if NULL. */
struct vm *vm_new(const char *id, const struct shape *shape, const struct machine *machine);
/* Gives it another shape and machine, before it has a guest. */
void vm_configure(struct vm *vm, const struct shape *shape, const struct machine *machine);
/* For a VM that will not run again: ends its users, and stops watching its VMM. */
void vm_disconnect(struct vm *vm);
/* The same, and kills the VMM. Succeeds only if a keeper confirms that. The VM's files stay. */
int vm_kill(struct vm *vm, struct error *err) MUST_CHECK;
/* Kills the VMM and removes the VM's files, whatever befalls the caller. NULL is fine. */
void vm_destroy(struct vm *vm);
void release_vm(struct vm **vm);
/* The same for a VM that nothing stands for. */
void vm_destroy_by_id(const char *id);

int vm_pause(struct vm *vm, struct error *err) MUST_CHECK;
/* Does nothing unless it is paused. */
int vm_resume(struct vm *vm, struct error *err) MUST_CHECK;
/* The one that it last captured, or else started from. */
const char *vm_latest_snapshot(const struct vm *vm);
/* Starts to watch a VMM that is running. */
void vm_watch(struct vm *vm);
/* For a VM whose VMM the present keeper does not have. */
void vm_set_ended_with_keeper(struct vm *vm);
enum vm_end vm_how_ended(const struct vm *vm);
/* Puts the VMM's end and last words in place of a failure that they explain. */
int vm_explain_failure(struct vm *vm, struct error *err);

/* `AUTO(vm_remove_user) struct vm_user user = {0}; vm_add_user(vm, &user);` */
void vm_add_user(struct vm *vm, struct vm_user *user);
void vm_remove_user(struct vm_user *user);

/* Makes the directory of a VM that has not been staged. */
int vm_make_directory(const struct vm *vm, struct error *err) MUST_CHECK;

/* For drivers. */
bool vm_uses_kvm(const struct vm *vm);
char *vm_shared_path(const struct vm *vm, const char *name);
/* Before the launch: a blank file that the VMM can write, but not replace or hide. */
int vm_create_shared_file(const struct vm *vm, const char *name, int64_t size, struct error *err)
    MUST_CHECK;
int vm_launch(struct vm *vm, enum vm_launch how, const char *const *arguments, struct error *err)
    MUST_CHECK;
int vm_attach_snapshot(struct vm *vm, struct error *err) MUST_CHECK;
