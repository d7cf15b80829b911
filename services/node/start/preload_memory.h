/* Reading a snapshot's memory while its VMM starts, so that the guest seldom waits for the disk. */
#pragma once

/* Returns at once. It is only a hint, so it cannot fail. */
void preload_memory(const char *snapshot_id);
