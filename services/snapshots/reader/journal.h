/*
 * Reads a disk as if its ext4 journal had been replayed, without writing to it. A snapshot of a
 * running guest looks like a power cut, so the newest version of a block may be only in the
 * journal, and libext2fs does not replay journals. These functions return libext2fs's error codes.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "lib/buffer.h"

/* A zeroed journal is empty. */
struct journal {
    struct buffer versions;
    unsigned block_size;
};

/* Finds the blocks that the committed transactions have written. */
errcode_t journal_load(ext2_filsys filesystem, struct journal *journal) MUST_CHECK;
/*
 * Reads exactly `length` bytes at `offset`, using the journal's version of any block that has one.
 */
errcode_t journal_read(const struct journal *journal, int disk, void *data, size_t length,
                       uint64_t offset) MUST_CHECK;
