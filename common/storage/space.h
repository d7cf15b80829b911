/*
 * How much space a node has, in its store and on the host's disk. The keeper sizes the store's
 * image by this, the snapshot service evicts by it, and the node holds writers up by it.
 * These calls block.
 */
#pragma once

#include "schemas/codec/record.h"

/* In the state directory, unless the store is directly on btrfs. */
#define STORE_IMAGE "store.img"
#define STORE_MAXIMUM "store-maximum" /* the size that the image may grow to, in bytes */
/* In the store: a `space_reserve`, which the node service keeps up to date. */
#define STORE_RESERVE "reserve"

/* Nothing but the database, the bus and the log may take the last of the host's disk. */
#define HOST_RESERVE MIB(256)

/* In bytes. Those that say what is left after a reserve are negative when it is not met. */
struct space {
    int64_t size;   /* of the store now */
    int64_t growth; /* what the store may grow by now */
    int64_t free;   /* what can be written to the store without its growing */
    int64_t margin; /* kept beyond the reserve, for those who write little */

    int64_t store_spare; /* of `free`, what is left after the reserve */
    int64_t host_spare;  /* on the host's disk, after the reserves for the database and objects */
    int64_t available;   /* what guests may write, given all reserves, the margin and growth */
    bool host_is_limit;  /* `available` would be more if the host's disk had more */

    bool has_image;
    int64_t holes; /* how much of the image the host has not allocated */
};

/* With `reserve` NULL, takes the one that the node service last saved. */
int space_measure(const struct space_reserve *reserve, struct space *space, struct error *err)
    MUST_CHECK;
int space_save_reserve(const struct space_reserve *reserve, struct error *err) MUST_CHECK;
/*
 * Before a write that is not a guest's. Waits if the store must grow first, and fails with -ENOSPC
 * if the write would take what running sandboxes need.
 */
int space_wait_for_room(int64_t bytes, struct error *err) MUST_CHECK;

/* What may be taken from the disk of the state directory, which leaves room for the database. */
int64_t space_available_on_host(void);
/* Allocates a range of the store's image, as far as space_available_on_host allows, and extends the
 * file. */
int space_allocate(int image, int64_t start, int64_t end, struct error *err) MUST_CHECK;
/* Where the kernel describes the btrfs that `path` is on, for the caller to free; or NULL. */
char *space_sysfs_directory(const char *path);
