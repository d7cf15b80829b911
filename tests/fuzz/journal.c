/*
 * The input is a disk with tiny blocks, whose ext4 journal covers the whole disk.
 * Covers services/snapshots/reader/journal.c
 */
#include <endian.h>
#include <sys/mman.h>

#include "services/snapshots/reader/journal.h"
#include "tests/fuzz/harness/fuzz.h"

#define BLOCK 64
#define MAGIC 0xc03b3998

static int disk;

errcode_t ext2fs_bmap2(ext2_filsys fs UNUSED, ext2_ino_t ino UNUSED,
                       struct ext2_inode *inode UNUSED, char *block_buf UNUSED,
                       int bmap_flags UNUSED, blk64_t block, int *ret_flags UNUSED,
                       blk64_t *phys_blk)
{
    *phys_blk = block;
    return 0;
}

errcode_t io_channel_read_blk64(io_channel channel UNUSED, unsigned long long block,
                                int count UNUSED, void *data)
{
    return pread(disk, data, BLOCK, (off_t)block * BLOCK) == BLOCK ? 0 : EXT2_ET_SHORT_READ;
}

static void seed_blocks(uint32_t (*blocks)[BLOCK / sizeof(uint32_t)], size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < COUNT(blocks[i]); j++)
            blocks[i][j] = htobe32(blocks[i][j]);
    seed((struct bytes){blocks, count * BLOCK});
}

void fuzz_set_up(void)
{
    uint32_t plain[][BLOCK / sizeof(uint32_t)] = {
        {MAGIC, 4, 0, BLOCK, 8, 1, 7, 1}, /* of 8 blocks; transaction 7 starts at block 1 */
        {MAGIC, 1, 7, 6, 0x3, 7, 0xa},    /* copies of blocks 6, which is escaped, and 7 */
        {0, 1},
        {2},
        {MAGIC, 5, 7, 20, 7}, /* which is revoked */
        {MAGIC, 2, 7},
        {3},
        {4},
    };
    uint32_t wide[][BLOCK / sizeof(uint32_t)] = {
        {MAGIC, 4, 0, BLOCK, 4, 1, 7, 3, 0, 0, 0x12}, /* which goes round the ring */
        {1},
        {MAGIC, 2, 7},
        {MAGIC, 1, 7, 4, 0x8},
        {2},
    };

    disk = memfd_create("disk", MFD_CLOEXEC);
    seed_blocks(plain, COUNT(plain));
    seed_blocks(wide, COUNT(wide));
}

/* Returns whether all could be read. */
static bool read_all(const struct journal *journal, size_t length, size_t piece, struct buffer *out)
{
    for (size_t part; (part = length - out->length) > 0; buffer_commit(out, part)) {
        part = part < piece ? part : piece;
        if (journal_read(journal, disk, buffer_reserve(out, part), part, out->length) != 0)
            return false;
    }
    return true;
}

void fuzz(struct bytes input)
{
    struct ext2_super_block super = {.s_feature_incompat = EXT3_FEATURE_INCOMPAT_RECOVER};
    struct struct_ext2_filsys filesystem = {.super = &super, .blocksize = BLOCK};
    AUTO_BUFFER struct buffer whole = {0};
    AUTO_BUFFER struct buffer split = {0};
    struct journal journal = {0};

    assert(ftruncate(disk, 0) == 0 && pwrite(disk, input.data, input.length, 0) >= 0);
    if (journal_load(&filesystem, &journal) == 0 &&
        read_all(&journal, input.length, WHOLE, &whole)) {
        assert(read_all(&journal, input.length, 9 * piece_size(input), &split));
        assert(same_bytes(buffer_bytes(&whole), buffer_bytes(&split)));
        assert(journal.versions.length > 0 || same_bytes(buffer_bytes(&whole), input));
    }
    buffer_done(&journal.versions);
}
