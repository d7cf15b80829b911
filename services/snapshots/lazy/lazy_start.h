/*
 * Lets a VM start before its snapshot has been downloaded. Its disk begins empty, and berth-lazyfs
 * shows the snapshot's blocks through the holes until they are filled. See VM_INCOMPLETE.
 */
#pragma once

#include "services/snapshots/store/download.h"

/*
 * Decides whether a VM should start lazily, and if so fetches the few files that it needs at once
 * and marks its disk as incomplete. Call it from a fiber, before the disk exists.
 */
int lazy_start_prepare(const struct staging *request, struct download *download, bool *is_lazy,
                       struct error *err) MUST_CHECK;
/*
 * Fills the holes of the VM's disk, if it is incomplete. The guest may be running. `download` is
 * NULL if the snapshot is on this node. Call it from a fiber.
 */
int lazy_start_complete_disk(const struct staging *request, struct download *download,
                             struct error *err) MUST_CHECK;
