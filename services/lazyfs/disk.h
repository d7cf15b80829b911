/*
 * The VM's disk. While it is incomplete, its holes stand for the snapshot's blocks, and the file's
 * own extents are the only record of what the guest has written. That record is therefore exactly
 * as durable as the data. The kernel sends a file's writes one at a time, and reads at any time.
 */
#pragma once

#include <sys/types.h>

#include "lib/error.h"

/* Opens the disk of the VM whose directory is the working directory. */
int disk_open(struct error *err) MUST_CHECK;
off_t disk_size(void);

/* A range must be inside the disk. */
int disk_read(char *data, size_t length, off_t offset, struct error *err) MUST_CHECK;
int disk_write(const char *data, size_t length, off_t offset, struct error *err) MUST_CHECK;
/* Makes a range read as zeros, and frees it. */
int disk_zero(off_t length, off_t offset, struct error *err) MUST_CHECK;
int disk_flush(struct error *err) MUST_CHECK;
