/* Reads a snapshot's memory into the page cache while its VMM starts, to avoid slow page faults. */
#pragma once

/* Returns at once. It is only a hint, so it cannot fail. */
void preload_memory(const char *snapshot_id);
