/* The format is in the kernel's Documentation/filesystems/ext4/journal.rst. It is big-endian. */
#include "services/snapshots/reader/journal.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"

#define MAGIC 0xc03b3998
#define UUID_SIZE 16

enum block_type { DESCRIPTOR = 1, COMMIT = 2, REVOCATION = 5 };
enum feature { WIDE_BLOCK_NUMBERS = 0x2, CHECKSUM_V2 = 0x8, CHECKSUM_V3 = 0x10 };
enum tag_flag { ESCAPED = 0x1, SAME_UUID = 0x2, LAST_TAG = 0x8 };

/* Byte offsets in any block's header, the journal's superblock, a revocation block, and a tag. */
enum { AT_TYPE = 4, AT_SEQUENCE = 8, HEADER_SIZE = 12 };
enum { AT_LENGTH = 16, AT_FIRST = 20, AT_FIRST_SEQUENCE = 24, AT_START = 28, AT_FEATURES = 40 };
enum { AT_REVOKED_SIZE = 12, AT_REVOKED = 16 };
enum { AT_TAG_FLAGS = 4, AT_TAG_HIGH = 8 };

/* A version of a file system block that the journal holds. */
struct version {
    uint64_t block;
    uint64_t copy;  /* the disk block that holds this version; 0 for a revocation */
    uint64_t order; /* a revocation sorts after everything else in its transaction */
    bool escaped;   /* the copy has zeros where the block begins with MAGIC */
};

struct scan {
    ext2_filsys filesystem;
    struct buffer versions;
    uint8_t *block;
    uint32_t length, first, features;
    uint32_t position;
    uint64_t blocks_scanned, transactions;
};

static uint32_t read_be32(const uint8_t *bytes, size_t offset)
{
    uint32_t number;

    memcpy(&number, bytes + offset, sizeof(number));
    return be32toh(number);
}

/* Gets the disk block at the current position, and advances around the circular log. */
static errcode_t advance(struct scan *scan, blk64_t *block)
{
    uint32_t position = scan->position++;

    if (scan->position >= scan->length)
        scan->position = scan->first;
    if (scan->blocks_scanned++ > scan->length)
        return EXT2_ET_CORRUPT_JOURNAL_SB;
    return ext2fs_bmap2(scan->filesystem, scan->filesystem->super->s_journal_inum, NULL, NULL, 0,
                        position, NULL, block);
}

static errcode_t read_next(struct scan *scan)
{
    blk64_t block = 0;
    errcode_t code = advance(scan, &block);

    if (code)
        return code;
    return io_channel_read_blk64(scan->filesystem->io, block, 1, scan->block);
}

static errcode_t parse_descriptor(struct scan *scan)
{
    bool wide = scan->features & WIDE_BLOCK_NUMBERS;
    size_t tag_size = scan->features & CHECKSUM_V3
                          ? 16
                          : (wide ? 12 : 8) + (scan->features & CHECKSUM_V2 ? 2 : 0);
    size_t end =
        scan->filesystem->blocksize - (scan->features & (CHECKSUM_V2 | CHECKSUM_V3) ? 4 : 0);
    uint32_t flags = 0;

    for (size_t at = HEADER_SIZE; at + tag_size <= end && !(flags & LAST_TAG);) {
        uint64_t high = wide ? read_be32(scan->block, at + AT_TAG_HIGH) : 0;
        blk64_t copy = 0;
        errcode_t code = advance(scan, &copy);

        if (code)
            return code;
        flags = read_be32(scan->block, at + AT_TAG_FLAGS);

        struct version version = {
            .block = high << 32 | read_be32(scan->block, at),
            .copy = copy,
            .order = scan->transactions << 32 | scan->blocks_scanned,
            .escaped = flags & ESCAPED,
        };
        buffer_append(&scan->versions, &version, sizeof(version));
        at += tag_size + (flags & SAME_UUID ? 0 : UUID_SIZE);
    }
    return 0;
}

static void parse_revocation(struct scan *scan)
{
    size_t size = scan->features & WIDE_BLOCK_NUMBERS ? 8 : 4;
    size_t end = MIN(read_be32(scan->block, AT_REVOKED_SIZE), scan->filesystem->blocksize);

    for (size_t at = AT_REVOKED; at + size <= end; at += size) {
        uint64_t high = size == 8 ? read_be32(scan->block, at) : 0;
        struct version version = {high << 32 | read_be32(scan->block, at + size - 4),
                                  .order = scan->transactions << 32 | UINT32_MAX};

        buffer_append(&scan->versions, &version, sizeof(version));
    }
}

/* The log ends at the first block that does not belong to the expected transaction. */
static errcode_t parse_transactions(struct scan *scan, uint32_t sequence, struct buffer *committed)
{
    errcode_t code;

    while (!(code = read_next(scan)) && read_be32(scan->block, 0) == MAGIC &&
           read_be32(scan->block, AT_SEQUENCE) == (uint32_t)(sequence + scan->transactions)) {
        uint32_t type = read_be32(scan->block, AT_TYPE);

        if (type == DESCRIPTOR && (code = parse_descriptor(scan)))
            break;
        if (type == REVOCATION)
            parse_revocation(scan);
        if (type == COMMIT) {
            buffer_append(committed, scan->versions.data ?: "", scan->versions.length);
            buffer_consume(&scan->versions, scan->versions.length);
            scan->transactions++;
        }
    }
    return code;
}

static int by_block(const void *left, const void *right)
{
    const struct version *a = left, *b = right;

    return (a->block > b->block) - (a->block < b->block);
}

static int by_block_and_age(const void *left, const void *right)
{
    const struct version *a = left, *b = right;

    return by_block(a, b) ?: (a->order > b->order) - (a->order < b->order);
}

static void keep_newest(struct version *all, size_t count, struct buffer *newest)
{
    if (count > 0)
        qsort(all, count, sizeof(*all), by_block_and_age);
    for (size_t i = 0; i < count; i++)
        if (all[i].copy && (i + 1 == count || all[i + 1].block != all[i].block))
            buffer_append(newest, &all[i], sizeof(*all));
}

errcode_t journal_load(ext2_filsys filesystem, struct journal *journal)
{
    AUTO_FREE uint8_t *block = xmalloc(filesystem->blocksize);
    AUTO_BUFFER struct buffer committed = {0};
    struct scan scan = {filesystem, .block = block};

    if (!ext2fs_has_feature_journal_needs_recovery(filesystem->super))
        return 0;

    errcode_t code = read_next(&scan);
    if (code)
        return code;
    if (read_be32(block, 0) != MAGIC)
        return EXT2_ET_NO_JOURNAL_SB;
    scan.length = read_be32(block, AT_LENGTH);
    scan.first = read_be32(block, AT_FIRST);
    scan.features = read_be32(block, AT_FEATURES);
    scan.position = read_be32(block, AT_START);
    if (scan.position != 0)
        code = parse_transactions(&scan, read_be32(block, AT_FIRST_SEQUENCE), &committed);
    buffer_done(&scan.versions);
    keep_newest((struct version *)committed.data, committed.length / sizeof(struct version),
                &journal->versions);
    journal->block_size = filesystem->blocksize;
    return code;
}

errcode_t journal_read(const struct journal *journal, int disk, void *data, size_t length,
                       uint64_t offset)
{
    size_t count = journal->versions.length / sizeof(struct version);
    uint32_t magic = htobe32(MAGIC);

    if (count == 0)
        return pread(disk, data, length, (off_t)offset) == (ssize_t)length ? 0 : EXT2_ET_SHORT_READ;
    for (size_t done = 0, part; done < length; done += part) {
        struct version wanted = {(offset + done) / journal->block_size};
        const struct version *newer =
            bsearch(&wanted, journal->versions.data, count, sizeof(wanted), by_block);
        uint64_t inside = (offset + done) % journal->block_size;
        uint64_t from = (newer ? newer->copy : wanted.block) * journal->block_size + inside;

        part = MIN(length - done, journal->block_size - inside);
        if (pread(disk, (char *)data + done, part, (off_t)from) != (ssize_t)part)
            return EXT2_ET_SHORT_READ;
        if (newer && newer->escaped && inside < sizeof(magic))
            memcpy((char *)data + done, (char *)&magic + inside, MIN(part, sizeof(magic) - inside));
    }
    return 0;
}
