/*
 * The disk of a running guest is as a power cut would leave it: the newest version of a block may
 * be in ext4's journal. libext2fs replays no journal, so this finds those versions, to be read in
 * place of the old. Nothing is written.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include <ext2fs/ext2fs.h>

#include "lib/buffer.h"

/* All zeros is empty. */
struct journal {
    struct buffer versions;
    unsigned block_size;
};

/* Takes in the transactions that were committed. */
errcode_t journal_load(ext2_filsys filesystem, struct journal *journal) MUST_CHECK;
/* pread, of the disk as a replay would leave it. */
bool journal_read(const struct journal *journal, int disk, void *data, size_t length,
                  uint64_t offset) MUST_CHECK;
