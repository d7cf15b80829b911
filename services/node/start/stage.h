/*
 * Asks the snapshot service to stage a snapshot: to download it if necessary, and clone its disk
 * for a VM.
 */
#pragma once

#include "bus/bus.h"

/* Waits until the VM's files are ready. The disk is grown to `disk_mib`, unless that is 0. */
int stage_snapshot(const char *vm_id, const char *snapshot_id, int64_t disk_mib,
                   struct trace_context trace, struct error *err) MUST_CHECK;
