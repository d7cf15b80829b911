/*
 * Keeps the garbage collector from deleting what an upload relies on, even when they run on
 * different nodes. Each writes a marker object before it lists the other's markers, so at least one
 * of them sees the other. An upload waits for a sweep to end, and a sweep skips everything that an
 * upload may use. These functions block.
 */
#pragma once

#include <stdbool.h>

#include "lib/map.h"
#include "services/snapshots/chunks/chunks.h"

#define AUTO_MARKER AUTO(marker_remove)
#define AUTO_SWEEP AUTO(sweep_end)

struct marker {
    struct object_key key;
    int64_t created_us; /* by the storage's clock */
};

/* A short period in which the collector may delete objects. */
struct sweep {
    struct marker marker;
    int64_t protect_since_us;     /* chunks written since this time must not be deleted */
    struct map protected_indexes; /* the set of index names that must not be deleted */
    int64_t marker_deadline;      /* well before uploads would treat the marker as abandoned */
    int64_t delete_deadline;      /* set by the first deletion */
};

/* A worker_job that removes this node's markers that a crash or a storage outage left behind. */
int markers_remove_stale(void *argument, struct error *err);
/* Accepts a zeroed marker. If the removal fails, markers_remove_stale retries it. */
void marker_remove(struct marker *marker);

/*
 * Writes an upload's marker, and waits for running sweeps to end. After that the collector will not
 * delete the parent's index, its chunks, or any chunk that the upload writes.
 */
int marker_begin_upload(struct marker *marker, const char *name, const char *parent_name,
                        struct error *err) MUST_CHECK;
/* Fails with -ETIMEDOUT if the upload took so long that the collector removed its marker. */
int marker_check_upload(const struct marker *marker, struct error *err) MUST_CHECK;

/* Writes a sweep's marker, and finds out what the running uploads rely on. */
int sweep_begin(struct sweep *sweep, struct error *err) MUST_CHECK;
/* Call this before each deletion. If it returns false, end the sweep and begin another. */
bool sweep_has_time_left(struct sweep *sweep);
void sweep_end(struct sweep *sweep);
