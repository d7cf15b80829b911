/*
 * One VM: its description, its files, and its destruction. A VM has one owner at a time, and serves
 * at most one sandbox in its life. This layer knows nothing about sandboxes.
 */
#pragma once

#include <sys/queue.h>

#include "common/keeper_client.h"
#include "common/vm_end.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/net/stream.h"
#include "services/node/vm/driver.h"
#include "services/node/vm/throttle.h"

#define AUTO_VM AUTO(release_vm)
/* The VMM's control socket, in the VM's shared directory. */
#define VM_CONTROL "control"

/* A fiber that uses a VM without owning it. It is canceled and awaited before the VM is freed. */
struct vm_user {
    LIST_ENTRY(vm_user) link;
    struct vm *vm;
    struct fiber *fiber;
};

/*
 * What a VM has written, in bytes. space/usage.c maintains it. It is zeroed until the first sample.
 */
struct space_usage {
    bool is_sampled;
    bool is_capturing; /* the VMM is writing memory, which must not count as disk writes */
    struct vm_usage last;
    int64_t recent;  /* written to the disk since the space monitor last reset this */
    int64_t written; /* written to the disk in total */
    int64_t freed;   /* memory that it has given back since the latest capture */

    /* The values of `written` at the latest capture, and at the latest durable one. */
    int64_t captured, stored;
    struct id captured_id;
};

struct vm {
    struct id id;
    struct shape shape;
    const struct machine *machine;
    const struct driver *driver;
    struct id snapshot_id; /* the snapshot that it started from */
    bool may_start_lazily; /* before that snapshot has been downloaded */
    bool restored;         /* it got that snapshot's memory as well as its disk */
    struct id latest_id;   /* the full snapshot last restored or captured; empty after a boot */
    bool prestarted;       /* its VMM is running, but has no snapshot yet */
    bool all_pages;        /* `latest_id` is deleted, so the current capture needs every page */
    bool last_capture_succeeded; /* and was made by this run of the service */
    bool paused;                 /* it is paused, or may be */
    bool awaits_identity; /* it is restored, and its programs are frozen until agent_refresh */
    bool busy;            /* it has used the CPU in the last few seconds */

    /* Used by sandbox/vm_record.c. Once the record is durable, the VM survives a power cut. */
    bool record_is_durable;
    struct condition record_flushed;

    /* Used by monitor/activity_monitor.c. */
    int64_t guest_cpu_us, vmm_cpu_us;
    int64_t next_poll_at;

    struct space_usage usage;
    struct throttle_state throttle;

    /* Used by drivers/control_socket.c. */
    struct stream *control;
    bool control_in_use;
    bool control_is_slow; /* the current exchange has a long timeout */
    struct condition control_released;

    struct stream *agent; /* an idle connection to the agent, or NULL */
    LIST_HEAD(, vm_user) users;
    size_t user_count;
    struct condition user_left;

    struct fiber *downloader;      /* see stage_complete_in_background */
    struct error download_failure; /* of the last stage_complete; its code is 0 if it succeeded */
    char *storage_wait;            /* the last result of vm_storage_wait */

    struct fiber *watcher;
    const struct keeper_ended *end; /* NULL while the VMM runs */
    void (*on_end)(void *owner);    /* called if the VMM ends unexpectedly; must not wait */
    void *owner;
};

/* Creates a VM that has no files and no VMM yet. If `id` is NULL, it gets a new id. */
struct vm *vm_new(const char *id, const struct shape *shape, const struct machine *machine,
                  const struct driver *driver);
/* Changes the description of a VM that has no guest yet. */
void vm_configure(struct vm *vm, const struct shape *shape, const struct machine *machine,
                  const struct driver *driver);
bool vm_uses_kvm(const struct vm *vm);
/*
 * Returns the id of the full snapshot that it last captured, or else of the one that it started
 * from.
 */
const char *vm_latest_snapshot(const struct vm *vm);
/* Returns whether its disk still depends on a download. See VM_INCOMPLETE. */
bool vm_is_incomplete(const struct vm *vm);
/*
 * Returns why the guest, or else the salvage of its disk, is waiting for a download, or NULL. The
 * text is valid until the next call.
 */
const char *vm_storage_wait(struct vm *vm);

/* Returns a path in the directory that the VMM can see. The caller frees it. */
char *vm_shared_path(const struct vm *vm, const char *name);
/* Creates the directory of a VM that has not been staged. */
int vm_make_directory(const struct vm *vm, struct error *err) MUST_CHECK;
/* Creates a blank file that the VMM can write, but not replace. Call it before the launch. */
int vm_create_shared_file(const struct vm *vm, const char *name, int64_t size, struct error *err)
    MUST_CHECK;

/* Registers the calling fiber. Declare `user` zeroed, with AUTO(vm_remove_user). */
void vm_add_user(struct vm *vm, struct vm_user *user);
void vm_remove_user(struct vm_user *user);

/* Cancels the users of a VM that will not run again, and stops watching its VMM. */
void vm_disconnect(struct vm *vm);
/*
 * Disconnects the VM and kills its VMM, but keeps its files. Succeeds only if the keeper confirms
 * it.
 */
int vm_kill(struct vm *vm, struct error *err) MUST_CHECK;
/*
 * Kills the VMM, removes the VM's files and frees it, even if the caller is canceled. Accepts NULL.
 */
void vm_destroy(struct vm *vm);
/* Kills the VMM and removes the files of a VM that has no `struct vm`. */
void vm_destroy_by_id(const char *id);
void release_vm(struct vm **vm);
