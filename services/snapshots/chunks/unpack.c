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
    struct map chunks; /* pointers into `index->chunks`, by chunk key */
};

/* A chunk to download, and the runs of one file that it holds. */
struct chunk_download {
    const struct stored_chunk *chunk;
    const char *path;
    const struct extent *first, *end;
};

static void unpacking_done(struct unpacking *unpacking)
{
    record_free(unpacking->relative);
    map_done(&unpacking->chunks);
}

/*
 * Returns the extents of a file of the relative, translated to addresses in the index being
 * unpacked.
 */
static struct extents relative_extents(const struct unpacking *unpacking,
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

/* Each thread opens the file itself, so that it has its own file position. */
static int download_chunk(void *argument, struct error *err)
{
    const struct chunk_download *download = argument;
    AUTO_CLOSE int fd = open(download->path, O_WRONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer pages = {0};

    if (fd < 0)
        return fail_errno(err, "%s", download->path);
    TRY(chunk_get(download->chunk, &pages, err));
    TRY(space_wait_for_room((int64_t)pages.length, err));
    for (const struct extent *run = download->first; run < download->end; run++) {
        if (lseek(fd, run->start * PAGE_BYTES, SEEK_SET) < 0)
            return fail_errno(err, "seek");
        TRY(file_write_all(fd, pages.data + PAGE_AT(run->address) * PAGE_BYTES,
                           run->count * PAGE_BYTES, err));
    }
    return 0;
}

/* Sorts the runs by address, so that each chunk is downloaded only once. */
static int write_runs(const struct snapshot_index *index, struct extents *runs, const char *path,
                      int fd, struct error *err)
{
    AUTO_THREAD_GROUP struct thread_group threads = {0};

    if (runs->count == 0)
        return 0;
    qsort(runs->items, runs->count, sizeof(*runs->items), by_address);

    const struct extent *run = runs->items, *end = run + runs->count;
    for (; run < end && run->address == HOLE; run++)
        if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, run->start * PAGE_BYTES,
                      run->count * PAGE_BYTES) < 0)
            return fail_errno(err, "make a hole");
    while (run < end) {
        struct chunk_download *download = NEW(struct chunk_download);

        *download = (struct chunk_download){index->chunks[CHUNK_AT(run->address)], path, run};
        while (run < end && CHUNK_AT(run->address) == CHUNK_AT(download->first->address))
            download->end = ++run;
        TRY(thread_group_start(&threads, download_chunk, download, err));
    }
    return thread_group_wait(&threads, err);
}

static int unpack_file(const struct unpacking *unpacking, const struct stored_file *file,
                       const char *directory, struct error *err)
{
    const struct stored_file *similar = index_file(unpacking->relative, file->name);
    AUTO_FREE char *source = store_path(STORE_SNAPSHOTS, unpacking->relative_id, file->name);
    AUTO_FREE char *path = xasprintf("%s/%s", directory, file->name);
    AUTO_EXTENTS struct extents present = relative_extents(unpacking, similar);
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

    if (relative_id && index_get(index_name(relative_id).text, &unpacking.relative, NULL, err) < 0)
        record_free(TAKE(unpacking.relative));
    for (const struct stored_chunk *const *chunk = index->chunks; *chunk; chunk++)
        map_put(&unpacking.chunks, chunk_key(*chunk).text, (void *)chunk);
    for (const struct stored_file *const *file = index->files; *file; file++)
        TRY(unpack_file(&unpacking, *file, directory, err));
    return 0;
}
