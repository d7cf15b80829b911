/*
 * Measures a node's free space, in its store and on the host's disk. The keeper uses this to size
 * the store's image, the snapshot service to evict snapshots, and the node to throttle writes.
 * These calls block.
 */
#pragma once

#include "schemas/codec/record.h"

/* Files in the state directory. They are absent if the store is directly on btrfs. */
#define STORE_IMAGE "store.img"
#define STORE_MAXIMUM "store-maximum" /* the maximum size of the image, in bytes */
/* A file in the store with a `space_reserve` record, which the node service keeps up to date. */
#define STORE_RESERVE "reserve"

/* This much of the host's disk is left for the database, the bus and the log. */
#define HOST_RESERVE MIB(256)

/* All sizes are in bytes. What is left after a reserve is negative if the reserve is not met. */
struct space {
    int64_t size;   /* the store's current size */
    int64_t growth; /* how much the store could grow now */
    int64_t free;   /* how much can be written without growing the store */
    int64_t margin; /* kept beyond the reserve, for guests that write little */

    int64_t store_spare; /* `free` minus the reserve */
    int64_t host_spare;  /* free on the host's disk, minus the database and object reserves */
    int64_t available;   /* what guests may write, counting reserves, margin and growth */
    bool host_is_limit;  /* `available` is limited by the host's disk */

    bool has_image;
    int64_t holes; /* how much of the image the host has not allocated */
};

/* Measures the space. If `reserve` is NULL, uses the one that the node service last saved. */
int space_measure(const struct space_reserve *reserve, struct space *space, struct error *err)
    MUST_CHECK;
/* Saves the reserve for the node's other processes to read. */
int space_save_reserve(const struct space_reserve *reserve, struct error *err) MUST_CHECK;
/*
 * Call this before any write that is not a guest's. Waits if the store must grow first. Fails with
 * -ENOSPC if the write would use space that running sandboxes need.
 */
int space_wait_for_room(int64_t bytes, struct error *err) MUST_CHECK;
/* Like space_wait_for_room, for bytes that will be written over time. Does not wait. */
int space_check_room(int64_t bytes, struct error *err) MUST_CHECK;

/* Returns how much of the state directory's disk may be used, leaving room for the database. */
int64_t space_available_on_host(void);
/* Allocates a range of the store's image, extending the file. Fails if the host has no room. */
int space_allocate(int image, int64_t start, int64_t end, struct error *err) MUST_CHECK;
/* Returns the sysfs directory of the btrfs that holds `path`, or NULL. The caller frees it. */
char *space_sysfs_directory(const char *path);
