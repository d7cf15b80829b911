/*
 * Detects writes to a VM's disk that the host has failed to complete.
 *
 * The kernel reports a writeback error once to each descriptor that was open at the time. The
 * keeper therefore keeps its own descriptor open for as long as the VMM runs, and sees the error
 * even if another process has already seen it or has been restarted since.
 */
#pragma once

#include <stdbool.h>

struct disk_watch {
    int fd; /* -1 if the disk is not watched */
    bool lost_write;
};

/* Call this before the guest runs. Does nothing if the VM has no disk yet. */
void disk_watch_start(struct disk_watch *watch, const char *vm_id);
/* Returns whether a write has ever failed. If so, also creates the VM's VM_LOST_WRITE file. */
bool disk_watch_check(struct disk_watch *watch, const char *vm_id);
/* Call this once the VMM has exited. It checks one last time. */
void disk_watch_stop(struct disk_watch *watch, const char *vm_id);
