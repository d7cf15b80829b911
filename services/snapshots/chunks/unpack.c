#include "services/snapshots/chunks/unpack.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/storage/space.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/map.h"
#include "lib/os/file.h"
#include "lib/text.h"

struct unpacked_file {
    const struct stored_file *stored;
    int fd;
    /* The runs that must be downloaded, in file order and in order of their address. */
    struct extents missing, by_address;
};

struct relative {
    const char *id;
    const struct snapshot_index *index; /* NULL if there is no relative */
    struct map shared; /* pointers into the chunks of the index being unpacked, by chunk key */
};

static void relative_done(struct relative *relative)
{
    record_free(relative->index);
    map_done(&relative->shared);
}

void unpacking_done(struct unpacking *unpacking)
{
    for (size_t i = 0; i < unpacking->files.count; i++) {
        struct unpacked_file *file = unpacking->files.items[i];

        release_fd(&file->fd);
        extents_done(&file->missing);
        extents_done(&file->by_address);
    }
    list_done_owning(&unpacking->files);
    record_free(unpacking->index);
}

/* Returns the extents of a file of the relative, translated to addresses in `index`. */
static struct extents relative_extents(const struct relative *relative,
                                       const struct stored_file *file,
                                       const struct snapshot_index *index)
{
    if (!relative->index)
        return (struct extents){0};

    struct extents extents = runs_decode(file);
    EXTENTS_EACH (&extents, run) {
        const struct stored_chunk *const *same = map_get(
            &relative->shared, chunk_key(relative->index->chunks[CHUNK_AT(run->address)]).text);

        run->address =
            same ? ADDRESS(same - index->chunks, PAGE_AT(run->address)) : UNKNOWN_ADDRESS;
    }
    return extents;
}

static int by_address(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

/* Makes the holes, and lists the runs that are left to download. */
static int apply_changes(struct unpacked_file *file, const struct extents *changes,
                         struct error *err)
{
    EXTENTS_EACH (changes, run) {
        if (run->address == HOLE) {
            TRY(file_punch_hole(file->fd, run->start * PAGE_BYTES, run->count * PAGE_BYTES, err));
        } else {
            extents_add(&file->missing, *run);
            extents_add(&file->by_address, *run);
        }
    }
    if (file->by_address.count > 0)
        qsort(file->by_address.items, file->by_address.count, sizeof(struct extent), by_address);
    return 0;
}

static int add_file(struct unpacking *unpacking, const struct stored_file *stored,
                    const struct relative *relative, const char *directory, struct error *err)
{
    const struct stored_file *similar = index_file(relative->index, stored->name);
    AUTO_FREE char *source = store_path(STORE_SNAPSHOTS, relative->id, stored->name);
    AUTO_FREE char *path = xasprintf("%s/%s", directory, stored->name);
    AUTO_EXTENTS struct extents present = relative_extents(relative, similar, unpacking->index);
    AUTO_EXTENTS struct extents wanted = runs_decode(stored);
    AUTO_EXTENTS struct extents changes = extents_changed(&present, &wanted);
    struct unpacked_file *file = NEW(struct unpacked_file);

    *file = (struct unpacked_file){stored, -1};
    list_add(&unpacking->files, file);
    if (similar)
        TRY(file_clone(source, path, 0644, &file->fd, err));
    else if ((file->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0)) < 0 ||
             fchmod(file->fd, 0644) < 0)
        return fail_errno(err, "%s", path);
    if (ftruncate(file->fd, stored->size) < 0)
        return fail_errno(err, "%s", path);
    return apply_changes(file, &changes, err);
}

int unpacking_begin(struct unpacking *unpacking, const char *relative_id, const char *directory,
                    struct error *err)
{
    const struct snapshot_index *index = unpacking->index;
    AUTO(relative_done) struct relative relative = {relative_id};

    if (relative_id && index_get(index_name(relative_id).text, &relative.index, NULL, err) < 0)
        record_free(TAKE(relative.index));
    for (const struct stored_chunk *const *chunk = index->chunks; *chunk; chunk++)
        map_put(&relative.shared, chunk_key(*chunk).text, (void *)chunk);
    for (const struct stored_file *const *file = index->files; *file; file++)
        TRY(add_file(unpacking, *file, &relative, directory, err));
    return 0;
}

static int64_t last_page_of(const struct extent *run)
{
    return run->start + run->count - 1;
}

static int64_t chunk_of(const struct extent *run)
{
    return CHUNK_AT(run->address);
}

/* Returns the position of the first run whose key is at least `value`, in a list sorted by key. */
static size_t first_at_least(const struct extents *runs, int64_t (*key)(const struct extent *),
                             int64_t value)
{
    size_t low = 0;

    for (size_t high = runs->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (key(&runs->items[middle]) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void unpacking_find_chunks(const struct unpacking *unpacking, const char *name, int64_t offset,
                           int64_t length, struct list *chunks)
{
    for (size_t i = 0; i < unpacking->files.count && length > 0; i++) {
        const struct unpacked_file *file = unpacking->files.items[i];
        const struct extents *runs = &file->missing;

        if (!text_equal(file->stored->name, name))
            continue;
        for (size_t at = first_at_least(runs, last_page_of, offset / PAGE_BYTES);
             at < runs->count && runs->items[at].start * PAGE_BYTES - offset < length; at++)
            list_add(chunks, &unpacking->index->chunks[chunk_of(&runs->items[at])]);
    }
}

static int write_runs(const struct unpacked_file *file, int64_t number, const char *pages,
                      struct error *err)
{
    const struct extents *runs = &file->by_address;

    for (size_t at = first_at_least(runs, chunk_of, number);
         at < runs->count && chunk_of(&runs->items[at]) == number; at++) {
        const struct extent *run = &runs->items[at];
        int64_t offset = run->start * PAGE_BYTES;

        TRY(file_write_at(file->fd, pages + PAGE_AT(run->address) * PAGE_BYTES,
                          MAX(MIN(run->count * PAGE_BYTES, file->stored->size - offset), 0), offset,
                          err));
    }
    return 0;
}

static bool has_been_replaced(const char *snapshot_id, const struct stored_chunk *chunk)
{
    AUTO_RECORD const struct snapshot_index *latest = NULL;
    struct error err;

    if (index_get(snapshot_id, &latest, NULL, &err) < 0)
        return false;
    for (const struct stored_chunk *const *each = latest->chunks; *each; each++)
        if (text_equal(chunk_key(*each).text, chunk_key(chunk).text))
            return false;
    return true;
}

int unpack_chunk(const struct unpacking *unpacking, const char *snapshot_id, int64_t number,
                 struct error *err)
{
    const struct stored_chunk *chunk = unpacking->index->chunks[number];
    AUTO_BUFFER struct buffer pages = {0};

    if (chunk_get(chunk, &pages, err) < 0)
        return err->code == EIO && has_been_replaced(snapshot_id, chunk)
                   ? fail(err, ESTALE, "the snapshot has just been repaired")
                   : failed(err);
    TRY(space_wait_for_room((int64_t)pages.length, err));
    for (size_t i = 0; i < unpacking->files.count; i++)
        TRY(write_runs(unpacking->files.items[i], number, pages.data, err));
    return 0;
}
