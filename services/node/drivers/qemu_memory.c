#include "services/node/drivers/qemu_memory.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/thread_group.h"
#include "lib/async/worker.h"
#include "lib/os/file.h"

#define PAGE 4096
#define PAGES_PER_SCAN 2048
#define BLOCK ((off_t)PAGES_PER_SCAN * PAGE)
#define PAGES_PER_COPY 256

/* Bits of an entry in /proc/PID/pagemap. */
#define PRESENT (1ULL << 63)
#define SWAPPED (1ULL << 62)
#define FROM_FILE (1ULL << 61)
#define WRITE_PROTECTED (1ULL << 57)

struct scan {
    int maps, pagemap, live, stored;
    int tracker;       /* the VMM's userfaultfd, or -1 if writes cannot be tracked */
    off_t start, size; /* of the guest's memory in the VMM */
    bool all_pages;
    bool skips_protected; /* `stored` already has every page that is write-protected */
    bool is_first;        /* `stored` has just been cloned */

    /* Each thread has its own copy of this struct, and handles every `stride`-th block. */
    off_t first_block, stride;
    char *live_pages, *stored_pages;
};

/* The pagemap entries of up to BLOCK bytes of the guest's memory. */
struct block {
    off_t offset;
    size_t count;
    uint64_t entries[PAGES_PER_SCAN];
};

typedef bool page_filter(const struct scan *scan, uint64_t entry);
typedef int run_visitor(const struct scan *scan, off_t offset, off_t length, struct error *err);

/* A line of /proc/PID/maps. */
struct mapping {
    off_t start, end, file_offset;
    bool is_anonymous, is_memory_file;
};

static bool next_mapping(FILE *maps, struct mapping *mapping)
{
    AUTO_FREE char *line = NULL;
    char *rest;

    if (getline(&line, &(size_t){0}, maps) <= 0)
        return false;
    mapping->start = (off_t)strtoull(line, &rest, 16);
    mapping->end = (off_t)strtoull(rest + 1, &rest, 16);
    mapping->file_offset = (off_t)strtoull(rest + strlen(" rw-p "), NULL, 16);
    mapping->is_anonymous = !strchr(line, '/');
    mapping->is_memory_file = strstr(line, "/" FILE_MEMORY);
    return true;
}

/* Some of the file is always mapped, because the guest's kernel never frees its own code. */
static int find_memory(struct scan *scan, FILE *maps, struct error *err)
{
    for (struct mapping mapping; next_mapping(maps, &mapping);) {
        if (mapping.is_memory_file) {
            scan->start = mapping.start - mapping.file_offset;
            return 0;
        }
    }
    return fail(err, EIO, "the VMM does not map the guest's memory");
}

static int read_block(const struct scan *scan, off_t offset, off_t end, struct block *block,
                      struct error *err)
{
    block->offset = offset;
    block->count = MIN(PAGES_PER_SCAN, (end - offset) / PAGE);

    ssize_t size = (ssize_t)(block->count * sizeof(uint64_t));
    if (pread(scan->pagemap, block->entries, size,
              (scan->start + offset) / PAGE * (off_t)sizeof(uint64_t)) != size)
        return fail_errno(err, "read the VMM's page map");
    return 0;
}

/* Calls `visit` for each run of consecutive pages that pass the filter. */
static int visit_runs(const struct scan *scan, const struct block *block, page_filter *passes,
                      run_visitor *visit, struct error *err)
{
    for (size_t first = 0, end; first < block->count; first = MAX(end, first + 1)) {
        for (end = first;
             end < MIN(block->count, first + PAGES_PER_COPY) && passes(scan, block->entries[end]);)
            end++;
        if (end > first)
            TRY(visit(scan, block->offset + (off_t)first * PAGE, (off_t)(end - first) * PAGE, err));
    }
    return 0;
}

static bool is_absent(const struct scan *scan UNUSED, uint64_t entry)
{
    return !(entry & (PRESENT | SWAPPED));
}

static int remove_run(const struct scan *scan, off_t offset, off_t length, struct error *err)
{
    return file_punch_hole(scan->stored, offset, length, err);
}

/* Removes the pages from `offset` to `end` that the file has and the VMM does not. */
static int remove_absent_pages(const struct scan *scan, off_t offset, off_t end, struct error *err)
{
    AUTO_FREE struct block *block = NEW(struct block);

    for (; (offset = lseek(scan->stored, offset, SEEK_DATA)) >= 0 && offset < end;
         offset += BLOCK) {
        TRY(read_block(scan, offset, end, block, err));
        TRY(visit_runs(scan, block, is_absent, remove_run, err));
    }
    return 0;
}

/*
 * Memory that the guest has freed is mapped anonymously, and its pages are absent until it uses
 * them again. One that it writes after this check is stored by a later pass.
 */
static int remove_freed_pages(const struct scan *scan, FILE *maps, struct error *err)
{
    for (struct mapping mapping; next_mapping(maps, &mapping);) {
        off_t offset = MAX(mapping.start - scan->start, 0);
        off_t end = MIN(mapping.end - scan->start, scan->size);

        if (mapping.is_anonymous && offset < end)
            TRY(remove_absent_pages(scan, offset, end, err));
    }
    return 0;
}

/* Writing to a page of a private mapping turns it into an anonymous page. */
static bool may_differ(const struct scan *scan, uint64_t entry)
{
    if (scan->skips_protected && entry & WRITE_PROTECTED)
        return false;
    return scan->all_pages || (!is_absent(scan, entry) && !(entry & FROM_FILE));
}

static bool differs(const struct scan *scan, off_t at)
{
    return memcmp(scan->live_pages + at, scan->stored_pages + at, PAGE) != 0;
}

/*
 * Pages are protected before they are copied, so that any later write shows. This fails if the
 * guest has just freed some of them, which then merely stay unprotected.
 */
static void protect(const struct scan *scan, off_t offset, off_t length)
{
    struct uffdio_writeprotect request = {{scan->start + offset, length},
                                          UFFDIO_WRITEPROTECT_MODE_WP};

    if (scan->tracker >= 0 && !scan->all_pages)
        ioctl(scan->tracker, UFFDIO_WRITEPROTECT, &request);
}

static int store_run(const struct scan *scan, off_t offset, off_t length, struct error *err)
{
    protect(scan, offset, length);
    if (pread(scan->live, scan->live_pages, length, scan->start + offset) != length ||
        pread(scan->stored, scan->stored_pages, length, offset) != length)
        return fail_errno(err, "read the guest's memory");
    for (off_t first = 0, end; first < length; first = end + PAGE) {
        for (end = first; end < length && differs(scan, end);)
            end += PAGE;
        errno = ENOSPC; /* the cause of a short write, which does not set errno */
        if (end > first && pwrite(scan->stored, scan->live_pages + first, end - first,
                                  offset + first) != end - first)
            return fail_errno(err, "store the guest's memory");
    }
    return 0;
}

static int read_ahead(const struct scan *scan, off_t offset, off_t length, struct error *err UNUSED)
{
    posix_fadvise(scan->stored, offset, length, POSIX_FADV_WILLNEED);
    return 0;
}

static int store_blocks(void *argument, struct error *err)
{
    struct scan *scan = argument;
    AUTO_FREE struct block *block = NEW(struct block);
    AUTO_FREE char *live_pages = scan->live_pages = xcalloc(PAGES_PER_COPY, PAGE);
    AUTO_FREE char *stored_pages = scan->stored_pages = xcalloc(PAGES_PER_COPY, PAGE);

    for (off_t offset = scan->first_block * BLOCK; offset < scan->size;
         offset += scan->stride * BLOCK) {
        TRY(read_block(scan, offset, scan->size, block, err));
        if (scan->is_first)
            TRY(visit_runs(scan, block, may_differ, read_ahead, err));
        TRY(visit_runs(scan, block, may_differ, store_run, err));
    }
    return 0;
}

/* This is repeated for each pass, because freeing memory replaces its mapping with a new one. */
static void register_with_tracker(struct scan *scan)
{
    struct uffdio_register request = {{scan->start, scan->size}, UFFDIO_REGISTER_MODE_WP};

    if (ioctl(scan->tracker, UFFDIO_REGISTER, &request) < 0)
        scan->tracker = -1;
}

static int scan_and_store(void *argument, struct error *err)
{
    struct scan *scan = argument;
    AUTO_FCLOSE FILE *maps = fdopen(dup(scan->maps), "r");
    AUTO_THREAD_GROUP struct thread_group threads = {0};

    if (!maps)
        return fail_errno(err, "read the VMM's mappings");
    TRY(find_memory(scan, maps, err));
    if (scan->is_first)
        TRY(remove_freed_pages(scan, maps, err));
    register_with_tracker(scan);
    posix_fadvise(scan->stored, 0, 0, POSIX_FADV_RANDOM);
    scan->stride = MIN(sysconf(_SC_NPROCESSORS_ONLN), THREAD_GROUP_SIZE);
    for (; scan->first_block < scan->stride; scan->first_block++)
        TRY(thread_group_start(&threads, store_blocks,
                               memcpy(NEW(struct scan), scan, sizeof(*scan)), err));
    return thread_group_wait(&threads, err);
}

static int run_pass(struct vm *vm, int memory, bool is_first, struct error *err)
{
    AUTO_FDS struct passed_fds files = {0};

    TRY(keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_memory, vm->id.text),
                                            .fds = &files},
                       err));

    struct scan scan = {.maps = files.fds[0],
                        .pagemap = files.fds[1],
                        .live = files.fds[2],
                        .tracker = files.count > 3 ? files.fds[3] : -1,
                        .stored = memory,
                        .size = MIB(vm->shape.memory_mib),
                        .all_pages = vm->all_pages && is_first,
                        .skips_protected =
                            !is_first || (vm->last_capture_succeeded && !vm->all_pages),
                        .is_first = is_first};
    return worker_run(scan_and_store, &scan, err);
}

int qemu_memory_copy(struct vm *vm, int memory, struct error *err)
{
    return run_pass(vm, memory, true, err);
}

int qemu_memory_copy_rest(struct vm *vm, int memory, struct error *err)
{
    return run_pass(vm, memory, false, err);
}
