/*
 * Reads the snapshot that is being downloaded, with the help of the snapshot service. A read waits
 * for as long as it takes, and meanwhile VM_WAITING says why. These may be called from any thread.
 */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

enum source_file { SOURCE_DISK, SOURCE_MEMORY, SOURCE_STATE, SOURCE_FILE_COUNT };

extern const char *const source_file_names[SOURCE_FILE_COUNT];

void source_set_up(const char *socket_path, const char *snapshot_id);
/* Fails with -ENOENT if the snapshot has no such file. */
int source_size(enum source_file file, off_t *size, struct error *err) MUST_CHECK;
/* Bytes beyond the end of the file are zeros. */
int source_read(enum source_file file, void *data, size_t length, off_t offset, struct error *err)
    MUST_CHECK;
