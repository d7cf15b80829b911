/* The layout of a node's btrfs store, which the node, the keeper and the snapshot service share. */
#pragma once

#include "schemas/codec/record.h"

#define MANIFEST_VERSION 1

/* The prefixes of the ids of snapshots that belong to no sandbox. */
#define TEMPLATE_PREFIX "tpl_"
#define BASE_PREFIX "base_"

/* The store's directories. Each has one entry per id. */
#define STORE_SNAPSHOTS "snapshots" /* read-only subvolumes */
#define STORE_INCOMING "incoming"   /* captures that are not sealed yet */
#define STORE_VMS "vms"
#define STORE_MODULES "modules" /* the current boot image's FILE_MODULES, which VMs share */

/* A file in the store with an id that distinguishes two hosts that use the same node name. */
#define STORE_HOST_ID "host-id"
/* A socket in the store, on which the snapshot service answers `snapshot_read`. */
#define STORE_READ_SOCKET "reads"
/* A file in the state directory that names the boot image in the cache. */
#define BOOT_IMAGE_FILE "boot-image"
/* Under the state directory. It has a subdirectory for each VMM build that the keeper has kept. */
#define VMMS_DIRECTORY "vmms"
/* How --objects begins when it names a bucket. */
#define S3_SCHEME "s3://"
/* In object storage, the prefix of the index of each durable snapshot. */
#define INDEXES_PREFIX "snapshots/"

/* Files of a snapshot. */
#define FILE_MANIFEST "manifest"
#define FILE_DISK "disk"
#define FILE_MEMORY "memory"
#define FILE_MODULES "modules" /* the read-only disk with the guest kernel's modules */
#define FILE_STATE "state"
#define FILE_OWNER "owner" /* the organization's id, if it has one */

/* Files in a VM's directory. The VMM sees only VM_SHARED, which contains its disks. */
#define VM_RECORD "record"
#define VM_SOURCE_ID "origin"      /* the id of the snapshot that it was staged from */
#define VM_SALVAGE_ID "salvage-id" /* the snapshot that its disk becomes, once it has ended */
#define VM_LOST_WRITE "lost-write" /* exists if a write to its disk has failed */
#define VM_SHARED "shared"
/*
 * A directory that exists while the VM's disk is incomplete: its holes then stand for the blocks of
 * a snapshot that is still being downloaded. It has that snapshot's manifest and modules. Whoever
 * writes to such a disk must hold its flock.
 */
#define VM_INCOMPLETE "incomplete"
#define VM_WAITING "waiting" /* exists while the guest waits for that download, and says why */

/* Returns a path in the store, which the caller frees. `name`, or both it and `id`, may be NULL. */
char *store_path(const char *area, const char *id, const char *name);
/* Removes an entry that is not a subvolume, on a worker thread. */
int store_remove(const char *area, const char *id, struct error *err) MUST_CHECK;
/* Returns the failure in `err`, which says that the store is full if it is -ENOSPC. */
int store_explain_failure(struct error *err);
bool store_has_snapshot(const char *snapshot_id);
/* Opens a file of a sealed snapshot for reading. */
int store_open_file(const char *snapshot_id, const char *name, int *fd, struct error *err)
    MUST_CHECK;
/* These load a manifest, as record_decode does. They fail with -ENOTSUP if it is too new. */
int store_load_manifest_file(const char *path, const struct manifest **manifest, struct error *err)
    MUST_CHECK;
int store_load_manifest(const char *snapshot_id, const struct manifest **manifest,
                        struct error *err) MUST_CHECK;
