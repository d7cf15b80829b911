/*
 * How uploads and the collector keep out of each other's way, on whichever nodes they run. Each
 * posts a notice in object storage before it looks for the other's, so at least one sees the other:
 * an upload waits for a sweep to end, and a sweep spares all that an upload may count on.
 * These calls block.
 */
#pragma once

#include <stdbool.h>

#include "lib/map.h"
#include "services/snapshots/chunks/chunks.h"

#define AUTO_NOTICE AUTO(notice_withdraw)
#define AUTO_SWEEP AUTO(sweep_end)

struct notice {
    struct key key;
    int64_t posted_us;
};

struct sweep {
    struct notice notice;
    int64_t spare_from_us;   /* no chunk that was written since may be deleted, */
    struct map spared_names; /* nor any of these indexes */
    int64_t lapses, ends;
};

/* A worker_job: withdraws those that an earlier run, or an outage of the storage, has left. */
int notices_tidy(void *argument, struct error *err);
void notice_withdraw(struct notice *notice);

/* From its return, the parent's index and chunks are safe, as are chunks that are written. */
int notice_upload(struct notice *notice, const char *name, const char *parent_name,
                  struct error *err) MUST_CHECK;
/* Fails if the upload has taken so long that the collector has given it up. */
int notice_confirm(const struct notice *notice, struct error *err) MUST_CHECK;

int sweep_begin(struct sweep *sweep, struct error *err) MUST_CHECK;
/* Ask before each deletion. */
bool sweep_may_go_on(struct sweep *sweep);
void sweep_end(struct sweep *sweep);
