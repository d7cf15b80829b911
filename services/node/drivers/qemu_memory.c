#include "services/node/drivers/qemu_memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/thread_group.h"
#include "lib/async/worker.h"

#define PAGE 4096
#define PAGES_PER_SCAN 2048
#define BLOCK ((off_t)PAGES_PER_SCAN * PAGE)
#define PAGES_PER_COPY 256

/* Bits of an entry in /proc/PID/pagemap. */
#define PRESENT (1ULL << 63)
#define SWAPPED (1ULL << 62)
#define FROM_FILE (1ULL << 61)

struct scan {
    int maps, pagemap, live, stored;
    off_t start, size; /* of the mapping */
    bool all_pages;
    bool is_cold; /* `stored` has not been read since it was cloned */

    /* Each thread has its own copy of this struct, and handles every `stride`-th block. */
    off_t first_block, stride;
    char *live_pages, *stored_pages;
};

static int find_mapping(struct scan *scan, struct error *err)
{
    AUTO_FCLOSE FILE *maps = fdopen(dup(scan->maps), "r");
    AUTO_FREE char *line = NULL;

    for (size_t capacity = 0; maps && getline(&line, &capacity, maps) > 0;) {
        char *rest;

        scan->start = (off_t)strtoull(line, &rest, 16);
        if (strstr(line, "/" FILE_MEMORY) &&
            (off_t)strtoull(rest + 1, NULL, 16) - scan->start == scan->size)
            return 0;
    }
    return fail(err, EIO, "the VMM does not map the guest's memory");
}

/* Writing to a page of a private mapping turns it into an anonymous page. */
static bool may_differ(const struct scan *scan, uint64_t entry)
{
    return scan->all_pages || (entry & (PRESENT | SWAPPED) && !(entry & FROM_FILE));
}

static bool differs(const struct scan *scan, size_t page)
{
    return memcmp(scan->live_pages + page * PAGE, scan->stored_pages + page * PAGE, PAGE) != 0;
}

static int store_run(const struct scan *scan, off_t offset, size_t count, struct error *err)
{
    ssize_t size = (ssize_t)count * PAGE;

    if (pread(scan->live, scan->live_pages, size, scan->start + offset) != size ||
        pread(scan->stored, scan->stored_pages, size, offset) != size)
        return fail_errno(err, "read the guest's memory");
    for (size_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && differs(scan, end);)
            end++;
        size = (ssize_t)(end - first) * PAGE;
        errno = ENOSPC; /* the cause of a short write, which does not set errno */
        if (size && pwrite(scan->stored, scan->live_pages + first * PAGE, size,
                           offset + (off_t)first * PAGE) != size)
            return fail_errno(err, "store the guest's memory");
    }
    return 0;
}

static int read_ahead(const struct scan *scan, off_t offset, size_t count, struct error *err UNUSED)
{
    posix_fadvise(scan->stored, offset, (off_t)count * PAGE, POSIX_FADV_WILLNEED);
    return 0;
}

/* Calls `visit` for each run of consecutive pages that may differ, starting at `offset`. */
static int visit_runs(const struct scan *scan, off_t offset, const uint64_t *entries, size_t count,
                      int (*visit)(const struct scan *, off_t, size_t, struct error *),
                      struct error *err)
{
    for (size_t first = 0, end; first < count; first = MAX(end, first + 1)) {
        for (end = first;
             end < MIN(count, first + PAGES_PER_COPY) && may_differ(scan, entries[end]);)
            end++;
        if (end > first)
            TRY(visit(scan, offset + (off_t)first * PAGE, end - first, err));
    }
    return 0;
}

static int store_blocks(void *argument, struct error *err)
{
    struct scan *scan = argument;
    AUTO_FREE uint64_t *entries = xcalloc(PAGES_PER_SCAN, sizeof(*entries));
    AUTO_FREE char *live_pages = scan->live_pages = xcalloc(PAGES_PER_COPY, PAGE);
    AUTO_FREE char *stored_pages = scan->stored_pages = xcalloc(PAGES_PER_COPY, PAGE);

    for (off_t offset = scan->first_block * BLOCK; offset < scan->size;
         offset += scan->stride * BLOCK) {
        size_t count = MIN(PAGES_PER_SCAN, (scan->size - offset) / PAGE);
        ssize_t size = (ssize_t)(count * sizeof(*entries));

        if (pread(scan->pagemap, entries, size,
                  (scan->start + offset) / PAGE * (off_t)sizeof(*entries)) != size)
            return fail_errno(err, "read the VMM's page map");
        if (scan->is_cold)
            TRY(visit_runs(scan, offset, entries, count, read_ahead, err));
        TRY(visit_runs(scan, offset, entries, count, store_run, err));
    }
    return 0;
}

static int scan_and_store(void *argument, struct error *err)
{
    struct scan *scan = argument;
    AUTO_THREAD_GROUP struct thread_group threads = {0};

    TRY(find_mapping(scan, err));
    posix_fadvise(scan->stored, 0, 0, POSIX_FADV_RANDOM);
    scan->stride = MIN(sysconf(_SC_NPROCESSORS_ONLN), THREAD_GROUP_SIZE);
    for (; scan->first_block < scan->stride; scan->first_block++)
        TRY(thread_group_start(&threads, store_blocks,
                               memcpy(NEW(struct scan), scan, sizeof(*scan)), err));
    return thread_group_wait(&threads, err);
}

int qemu_store_changed_pages(struct vm *vm, int memory, struct error *err)
{
    AUTO_FDS struct passed_fds files = {0};

    TRY(keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_memory, vm->id.text),
                                            .fds = &files},
                       err));

    struct scan scan = {.maps = files.fds[0],
                        .pagemap = files.fds[1],
                        .live = files.fds[2],
                        .stored = memory,
                        .size = MIB(vm->shape.memory_mib),
                        .all_pages = vm->all_pages,
                        .is_cold = !vm->paused};
    return worker_run(scan_and_store, &scan, err);
}
