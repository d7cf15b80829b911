#include "services/snapshots/chunks/chunks.h"

#include <string.h>
#include <zstd.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/log.h"
#include "lib/text.h"
#include "services/snapshots/integrity/damage.h"
#include "services/snapshots/objects/objects.h"

/* A suspend waits for compression, and higher levels save little on a guest's pages. */
#define COMPRESSION_LEVEL 1

static void release_compressor(ZSTD_CCtx **compressor)
{
    ZSTD_freeCCtx(*compressor);
}

int compressed_put(const char *key, struct bytes content, int64_t *stored_size, struct error *err)
{
    AUTO(release_compressor) ZSTD_CCtx *compressor = check_allocation(ZSTD_createCCtx());
    size_t capacity = ZSTD_compressBound(content.length);
    AUTO_FREE char *frame = xmalloc(capacity);
    AUTO_BUFFER struct buffer stored = {0};

    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);

    size_t size = ZSTD_compress2(compressor, frame, capacity, content.data, content.length);
    if (ZSTD_isError(size))
        return fail(err, EIO, "compress %s: %s", key, ZSTD_getErrorName(size));
    TRY(object_put(key, (struct bytes){frame, size}, err));
    buffer_reserve(&stored, capacity);
    TRY(object_get(key, capacity, &stored, err));
    if (stored.length != size || memcmp(stored.data, frame, size) != 0)
        return fail(err, ESTALE, "%s in object storage differs from what was just written", key);
    if (stored_size)
        *stored_size = (int64_t)size;
    return 0;
}

int compressed_get(const char *key, size_t limit, struct buffer *content, int64_t *stored_size,
                   struct error *err)
{
    AUTO_BUFFER struct buffer frame = {0};

    TRY(object_get(key, ZSTD_compressBound(limit), &frame, err));

    unsigned long long size = ZSTD_getFrameContentSize(frame.data, frame.length);
    if (size > limit ||
        ZSTD_decompress(buffer_reserve(content, size), size, frame.data, frame.length) != size)
        return fail(err, EBADMSG, "%s is corrupt in object storage", key);
    buffer_commit(content, size);
    if (stored_size)
        *stored_size = (int64_t)frame.length;
    return 0;
}

struct object_key chunk_key(const struct stored_chunk *chunk)
{
    struct object_key key;

    FORMAT(key.text, CHUNKS_PREFIX "%s/%s", chunk->owner, chunk->digest);
    return key;
}

int chunk_verify(const char *key, int64_t *stored_size, struct error *err)
{
    AUTO_BUFFER struct buffer pages = {0};
    int64_t size = 0;
    int result = compressed_get(key, (size_t)CHUNK_PAGES * PAGE_BYTES, &pages, &size, err);

    if (result == -ENOENT || result == -ENOTCONN)
        return result;
    if (result < 0 || !text_equal(digest_of(pages.data, pages.length).text, basename(key)))
        return fail(err, EBADMSG, "%s is corrupt in object storage", key);
    if (stored_size)
        *stored_size = size;
    return 0;
}

static int fail_damaged(const struct stored_chunk *chunk, const char *how, struct error *err)
{
    if (damage_report(chunk_key(chunk).text, err) < 0)
        log_warning("%s", err->message);
    return fail(err, EIO, "chunk %s is %s object storage", chunk->digest, how);
}

int chunk_get(const struct stored_chunk *chunk, struct buffer *pages, struct error *err)
{
    size_t start = pages->length, size = chunk->pages * PAGE_BYTES;
    int result = compressed_get(chunk_key(chunk).text, size, pages, NULL, err);

    if (result == -ENOENT)
        return fail_damaged(chunk, "missing from", err);
    if (result < 0 && result != -EBADMSG && result != -EFBIG)
        return result;
    if (result < 0 || pages->length - start != size ||
        !text_equal(digest_of(pages->data + start, size).text, chunk->digest))
        return fail_damaged(chunk, "corrupt in", err);
    return 0;
}
