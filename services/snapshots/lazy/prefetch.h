/*
 * Remembers which ranges of its snapshot a lazy start reads, so that the next one can fetch them in
 * parallel before its guest asks. A snapshot is seldom started twice, so all of an organization's
 * snapshots that come from one base snapshot or template share a list.
 */
#pragma once

#include "services/snapshots/store/download.h"

/* Fetches what the last start read, in a new fiber, and begins to record this start's reads. */
void prefetch_start(const char *snapshot_id, struct download *download);
/* Records a read, if that snapshot's reads are being recorded. */
void prefetch_record(const struct snapshot_read *read);
/* Ends the recording, if there is one, and stores it. */
void prefetch_end_recording(const char *snapshot_id);
/* A worker_job that deletes the lists which have not been written for a long time. */
int prefetch_delete_expired(void *unused, struct error *err);
