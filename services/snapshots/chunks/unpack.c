#include "services/snapshots/chunks/unpack.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/storage/space.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/thread_group.h"
#include "lib/map.h"
#include "lib/os/file.h"

struct unpacking {
    const struct snapshot_index *index, *relative;
    const char *relative_id;
    struct map chunks; /* the index's, by key: where each is in its list */
};

/* The runs of a file that are in one chunk. */
struct share {
    const struct stored_chunk *chunk;
    const char *path;
    const struct extent *first, *end;
};

static void unpacking_done(struct unpacking *unpacking)
{
    record_free(unpacking->relative);
    map_done(&unpacking->chunks);
}

/* A file of the relative's, with the addresses that its pages have in the index. */
static struct extents relatives_extents(const struct unpacking *unpacking,
                                        const struct stored_file *file)
{
    if (!unpacking->relative)
        return (struct extents){0};

    struct extents extents = runs_decode(file);
    EXTENTS_EACH (&extents, run) {
        const struct stored_chunk *const *same =
            map_get(&unpacking->chunks,
                    chunk_key(unpacking->relative->chunks[CHUNK_AT(run->address)]).text);

        run->address = same ? ADDRESS(same - unpacking->index->chunks, PAGE_AT(run->address))
                            : UNKNOWN_ADDRESS;
    }
    return extents;
}

static int by_address(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

/* Through a descriptor of its own, for the sake of its position. */
static int write_share(void *argument, struct error *err)
{
    const struct share *share = argument;
    AUTO_CLOSE int fd = open(share->path, O_WRONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer pages = {0};

    if (fd < 0)
        return fail_errno(err, "%s", share->path);
    TRY(chunk_get(share->chunk, &pages, err));
    TRY(space_wait_for_room((int64_t)pages.length, err));
    for (const struct extent *run = share->first; run < share->end; run++) {
        if (lseek(fd, run->start * PAGE, SEEK_SET) < 0)
            return fail_errno(err, "seek");
        TRY(file_write_all(fd, pages.data + PAGE_AT(run->address) * PAGE, run->count * PAGE, err));
    }
    return 0;
}

/* Leaves the runs in the order of their chunks, each of which is then fetched once. */
static int write_runs(const struct snapshot_index *index, struct extents *runs, const char *path,
                      int fd, struct error *err)
{
    AUTO_THREAD_GROUP struct thread_group threads = {0};

    if (runs->count == 0)
        return 0;
    qsort(runs->items, runs->count, sizeof(*runs->items), by_address);

    const struct extent *run = runs->items, *end = run + runs->count;
    for (; run < end && run->address == HOLE; run++)
        if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, run->start * PAGE,
                      run->count * PAGE) < 0)
            return fail_errno(err, "make a hole");
    while (run < end) {
        struct share *share = NEW(struct share);

        *share = (struct share){index->chunks[CHUNK_AT(run->address)], path, run};
        while (run < end && CHUNK_AT(run->address) == CHUNK_AT(share->first->address))
            share->end = ++run;
        TRY(thread_group_start(&threads, write_share, share, err));
    }
    return thread_group_wait(&threads, err);
}

static int unpack_file(const struct unpacking *unpacking, const struct stored_file *file,
                       const char *directory, struct error *err)
{
    const struct stored_file *similar = index_file(unpacking->relative, file->name);
    AUTO_FREE char *source = store_path(STORE_SNAPSHOTS, unpacking->relative_id, file->name);
    AUTO_FREE char *path = xasprintf("%s/%s", directory, file->name);
    AUTO_EXTENTS struct extents present = relatives_extents(unpacking, similar);
    AUTO_EXTENTS struct extents wanted = runs_decode(file);
    AUTO_EXTENTS struct extents missing = extents_changed(&present, &wanted);
    AUTO_CLOSE int fd = -1;

    if (similar)
        TRY(file_clone(source, path, 0644, &fd, err));
    else if ((fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0)) < 0 ||
             fchmod(fd, 0644) < 0)
        return fail_errno(err, "%s", path);
    TRY(write_runs(unpacking->index, &missing, path, fd, err));
    return ftruncate(fd, file->size) < 0 || fsync(fd) < 0 ? fail_errno(err, "%s", path) : 0;
}

int unpack(const struct snapshot_index *index, const char *relative_id, const char *directory,
           struct error *err)
{
    AUTO(unpacking_done) struct unpacking unpacking = {index, .relative_id = relative_id};

    if (relative_id && index_get(index_name(relative_id).text, &unpacking.relative, err) < 0)
        record_free(TAKE(unpacking.relative));
    for (const struct stored_chunk *const *chunk = index->chunks; *chunk; chunk++)
        map_put(&unpacking.chunks, chunk_key(*chunk).text, (void *)chunk);
    for (const struct stored_file *const *file = index->files; *file; file++)
        TRY(unpack_file(&unpacking, *file, directory, err));
    return 0;
}
