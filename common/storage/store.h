/* The layout of a node's btrfs store, which the node, the keeper and the snapshot service share. */
#pragma once

#include "schemas/codec/record.h"

#define MANIFEST_VERSION 1

/* How the ids of snapshots that belong to no sandbox begin. */
#define TEMPLATE_PREFIX "tpl_"
#define BASE_PREFIX "base_"

/* Directories of the store, each with an entry for every id. */
#define STORE_SNAPSHOTS "snapshots" /* read-only subvolumes */
#define STORE_INCOMING "incoming"   /* captures that are not sealed yet */
#define STORE_VMS "vms"

/* Beside those: what tells this store from that of another host with the node's name. */
#define STORE_HOST_ID "host-id"
/* In the state directory: the name of the boot image in the cache. */
#define BOOT_IMAGE_FILE "boot-image"
/* And a directory for each VMM build that the keeper has kept. */
#define VMMS_DIRECTORY "vmms"

/* Files of a snapshot. */
#define FILE_MANIFEST "manifest"
#define FILE_DISK "disk"
#define FILE_MEMORY "memory"
#define FILE_STATE "state"
#define FILE_OWNER "owner" /* the organization's id, if it has one */

/* In a VM's directory. Its VMM sees only VM_SHARED, which holds its FILE_DISK. */
#define VM_RECORD "record"
#define VM_SOURCE_ID "origin"      /* the id of the snapshot that it was staged from */
#define VM_SALVAGE_ID "salvage-id" /* the snapshot that its disk becomes, once it has ended */
#define VM_LOST_WRITE "lost-write" /* there if the host has failed to write to its disk */
#define VM_SHARED "shared"

/* A path in the store, for the caller to free. `id`, or just `name`, may be NULL. */
char *store_path(const char *area, const char *id, const char *name);
/* Removes an entry that is not a subvolume, in a worker. */
int store_remove(const char *area, const char *id, struct error *err) MUST_CHECK;
bool store_has_snapshot(const char *snapshot_id);
/* `manifest` as for record_decode. Refuses a format that is newer than this program. */
int store_load_manifest(const char *snapshot_id, const struct manifest **manifest,
                        struct error *err) MUST_CHECK;
