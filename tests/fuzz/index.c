/*
 * The input is a decompressed snapshot index. If it is accepted, it is also unpacked.
 * Covers services/snapshots/chunks/index.c services/snapshots/chunks/unpack.c
 */
#include "common/storage/space.h"
#include "lib/os/file.h"
#include "services/snapshots/chunks/unpack.h"
#include "tests/fuzz/harness/fuzz.h"

void *__asan_region_is_poisoned(const void *start, size_t length);

static struct bytes stored;

int compressed_get(const char *key UNUSED, size_t limit UNUSED, struct buffer *content,
                   int64_t *stored_size UNUSED, struct error *err UNUSED)
{
    buffer_append(content, stored.data, stored.length);
    return 0;
}

int chunk_get(const struct stored_chunk *chunk, struct buffer *pages, struct error *err UNUSED)
{
    buffer_reserve(pages, chunk->pages * PAGE_BYTES);
    buffer_commit(pages, chunk->pages * PAGE_BYTES);
    return 0;
}

int space_wait_for_room(int64_t bytes UNUSED, struct error *err UNUSED)
{
    return 0;
}

/* A small index can describe gigabytes, so only the seed input is really written. */
int file_write_at(int fd, const void *data, size_t length, off_t offset, struct error *err UNUSED)
{
    assert(!__asan_region_is_poisoned(data, length));
    return stored.data || pwrite(fd, data, length, offset) >= 0 ? 0 : -errno;
}

void fuzz_set_up(void)
{
    struct extent runs[] = {{0, 2, ADDRESS(0, 1)}, {2, 1, ADDRESS(1, 0)}, {9, 1, ADDRESS(0, 0)}};
    AUTO_BUFFER struct buffer encoded_runs = {0};
    AUTO_BUFFER struct buffer encoded = {0};

    runs_encode(&encoded_runs, &(struct extents){runs, COUNT(runs)});

    const struct stored_chunk *chunks[] = {&(struct stored_chunk){"o", "a", 3},
                                           &(struct stored_chunk){"o", "b", 1}, NULL};
    const struct stored_file *files[] = {
        &(struct stored_file){"disk", 50000, buffer_bytes(&encoded_runs)},
        &(struct stored_file){"empty"}, NULL};
    record_encode(&encoded, MESSAGE(snapshot_index, INDEX_VERSION, "o", TEXTS("k"), chunks, files));
    seed(buffer_bytes(&encoded));
}

static void assert_runs_round_trip(const struct stored_file *file)
{
    AUTO_EXTENTS struct extents runs = runs_decode(file);
    AUTO_BUFFER struct buffer encoded = {0};

    runs_encode(&encoded, &runs);

    AUTO_EXTENTS struct extents again =
        runs_decode(&(struct stored_file){.runs = buffer_bytes(&encoded)});
    AUTO_EXTENTS struct extents changed = extents_changed(&runs, &again);
    assert(changed.count == 0);
}

static int unpack_all(struct unpacking *unpacking, const char *directory, struct error *err)
{
    const struct snapshot_index *index = unpacking->index;
    AUTO_LIST struct list needed = {0};

    TRY(unpacking_begin(unpacking, NULL, directory, err));
    for (const struct stored_file *const *file = index->files; *file; file++)
        unpacking_find_chunks(unpacking, (*file)->name, 0, (*file)->size, &needed);
    for (size_t i = 0; i < needed.count; i++)
        assert(*(const struct stored_chunk *const *)needed.items[i]);
    for (int64_t number = 0; index->chunks[number]; number++)
        TRY(unpack_chunk(unpacking, "name", number, err));
    return 0;
}

void fuzz(struct bytes input)
{
    AUTO(unpacking_done) struct unpacking unpacking = {0};
    char directory[] = "/dev/shm/berth-fuzz-XXXXXX";
    struct error err;

    stored = input;
    if (index_get("name", &unpacking.index, NULL, &err) < 0)
        return;
    for (const struct stored_file *const *file = unpacking.index->files; *file; file++)
        assert_runs_round_trip(*file);
    assert(mkdtemp(directory));
    assert(unpack_all(&unpacking, directory, &err) == 0 || *err.message);
    assert(tree_remove(directory, &err) == 0);
}
