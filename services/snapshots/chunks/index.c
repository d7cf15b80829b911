#include "services/snapshots/chunks/index.h"

#include <endian.h>
#include <string.h>

#include "common/storage/store.h"
#include "lib/text.h"
#include "services/snapshots/objects/objects.h"

#define MAX_INDEX_SIZE MIB(1024)

/*
 * The stored form of a run, in little-endian. It has the gap since the previous run instead of a
 * position, because gaps compress better.
 */
struct stored_run {
    uint32_t gap, count, chunk, page;
};

struct object_key index_key(const char *name)
{
    struct object_key key;

    FORMAT(key.text, INDEXES_PREFIX "%s", name);
    return key;
}

struct id index_name(const char *snapshot_id)
{
    AUTO_RECORD const struct manifest *manifest = NULL;
    struct id name = id_copy(snapshot_id);
    struct error err;

    if (text_after(snapshot_id, BASE_PREFIX) &&
        store_load_manifest(snapshot_id, &manifest, &err) == 0)
        FORMAT(name.text, "%s-%ld", snapshot_id, manifest->created_us);
    return name;
}

struct id index_snapshot_id(const char *name)
{
    struct id id = id_copy(name);

    if (text_after(name, BASE_PREFIX))
        id.text[strcspn(id.text, "-")] = '\0';
    return id;
}

int index_exists(const char *name, bool *exists, struct error *err)
{
    int64_t modified_us;
    int result = object_stat(index_key(name).text, &modified_us, err);

    *exists = result == 0;
    return result == -ENOENT ? 0 : result;
}

int index_delete(const char *name, struct error *err)
{
    return object_delete(index_key(name).text, err);
}

/* Checks that every run lies within a chunk that the index lists. */
static bool is_consistent(const struct snapshot_index *index)
{
    int64_t chunk_count = (int64_t)array_length(index->chunks);

    for (const struct stored_chunk *const *chunk = index->chunks; *chunk; chunk++)
        if ((*chunk)->pages < 1 || (*chunk)->pages > CHUNK_PAGES)
            return false;
    for (const struct stored_file *const *file = index->files; *file; file++) {
        AUTO_EXTENTS struct extents runs = runs_decode(*file);

        EXTENTS_EACH (&runs, run)
            if (CHUNK_AT(run->address) >= chunk_count ||
                PAGE_AT(run->address) + run->count > index->chunks[CHUNK_AT(run->address)]->pages)
                return false;
    }
    return true;
}

static int decode(const char *name, struct bytes encoded, const struct snapshot_index **index,
                  struct error *err)
{
    TRY(record_decode(TYPE(snapshot_index), encoded, NULL, index, err));
    if ((*index)->version > INDEX_VERSION)
        return fail(err, ENOTSUP,
                    "%s is stored in format %ld, and this Berth reads up to %d; upgrade it", name,
                    (*index)->version, INDEX_VERSION);
    return is_consistent(*index) ? 0 : fail(err, EBADMSG, "the index of %s is corrupt", name);
}

int index_get(const char *name, const struct snapshot_index **index, int64_t *stored_size,
              struct error *err)
{
    AUTO_BUFFER struct buffer encoded = {0};

    TRY(compressed_get(index_key(name).text, MAX_INDEX_SIZE, &encoded, stored_size, err));
    return decode(name, buffer_bytes(&encoded), index, err);
}

int index_put(const char *name, const struct snapshot_index *index, int64_t *stored_size,
              struct error *err)
{
    AUTO_BUFFER struct buffer encoded = {0};
    AUTO_RECORD const struct snapshot_index *decoded = NULL;

    record_encode(&encoded, MESSAGE_OF(snapshot_index, index));
    /* Never write an index that index_get would reject. */
    if (encoded.length > MAX_INDEX_SIZE)
        return fail(err, EFBIG, "the index of %s is too large", name);
    TRY(decode(name, buffer_bytes(&encoded), &decoded, err));

    int result = compressed_put(index_key(name).text, buffer_bytes(&encoded), stored_size, err);
    /* If it was overwritten, another node has just uploaded the same template. Use its index. */
    return result == -ESTALE ? index_get(name, &decoded, stored_size, err) : result;
}

const struct stored_file *index_file(const struct snapshot_index *index, const char *name)
{
    for (size_t i = 0; index && index->files[i]; i++)
        if (text_equal(index->files[i]->name, name))
            return index->files[i];
    return NULL;
}

struct extents runs_decode(const struct stored_file *file)
{
    struct extents extents = {0};
    struct stored_run run;
    int64_t end = 0;

    for (size_t at = 0; file && at + sizeof(run) <= file->runs.length; at += sizeof(run)) {
        memcpy(&run, (const char *)file->runs.data + at, sizeof(run));
        end += le32toh(run.gap);
        extents_add(&extents, (struct extent){end, le32toh(run.count),
                                              ADDRESS(le32toh(run.chunk), le32toh(run.page))});
        end += le32toh(run.count);
    }
    return extents;
}

void runs_encode(struct buffer *out, const struct extents *extents)
{
    int64_t end = 0;

    EXTENTS_EACH (extents, extent) {
        struct stored_run run = {htole32(extent->start - end), htole32(extent->count),
                                 htole32(CHUNK_AT(extent->address)),
                                 htole32(PAGE_AT(extent->address))};

        buffer_append(out, &run, sizeof(run));
        end = extent->start + extent->count;
    }
}
