#include "services/snapshots/chunks/pack.h"

#include <fcntl.h>
#include <search.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/thread_group.h"
#include "lib/digest.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "services/snapshots/chunks/index.h"
#include "services/snapshots/integrity/damage.h"
#include "services/snapshots/objects/objects.h"

#define PAGES_PER_READ 256
/*
 * Compaction. One live page keeps a whole chunk alive, so a long chain of snapshots would need more
 * and more chunks. When a snapshot uses a quarter or less of a chunk, it copies those pages into a
 * new one, up to a limit, so that the old chunk can eventually be deleted.
 */
#define IS_MOSTLY_UNUSED(used, pages) (4 * (used) <= (pages))
#define MAX_COMPACTED_PAGES 256
/*
 * Deduplication. A file that the guest has written is both on its disk and in its page cache. This
 * many new disk pages are remembered, so that identical memory pages are not stored again.
 */
#define MAX_DEDUP_PAGES 65536

struct disk_page {
    struct digest digest;
    int64_t address;
};

struct packed_file {
    struct stored_file stored;
    int fd;
    struct extents extents;
    struct buffer runs;
};

struct packing {
    const char *snapshot_id, *parent_id, *owner;
    const struct snapshot_index *parent;
    bool is_repair; /* the parent is the stored copy of this same snapshot */
    bool found_damage;
    struct list chunks;    /* the parent's chunks, followed by the new ones */
    size_t inherited;      /* how many of `chunks` are the parent's */
    struct buffer pending; /* the pages of the next chunk */
    struct list files;
    void *disk_pages; /* a tsearch tree of `struct disk_page` */
    size_t disk_page_count;
    _Atomic int64_t stored_bytes;
    struct thread_group threads; /* these upload the new chunks */
};

struct chunk_upload {
    struct packing *packing;
    struct object_key key;
    size_t length;
    char pages[];
};

struct chunk_check {
    struct object_key key;
    int64_t trusted_before_us; /* a chunk last written before this is not read */
    bool *damaged;
};

static void packing_done(struct packing *packing)
{
    thread_group_done(&packing->threads);
    for (size_t i = packing->inherited; i < packing->chunks.count; i++)
        record_free(packing->chunks.items[i]);
    for (size_t i = 0; i < packing->files.count; i++) {
        struct packed_file *file = packing->files.items[i];

        release_fd(&file->fd);
        extents_done(&file->extents);
        buffer_done(&file->runs);
    }
    list_done(&packing->chunks);
    list_done_owning(&packing->files);
    buffer_done(&packing->pending);
    tdestroy(packing->disk_pages, free);
    record_free(packing->parent);
}

static int upload_chunk(void *argument, struct error *err)
{
    const struct chunk_upload *job = argument;
    int64_t size;

    TRY(compressed_put(job->key.text, (struct bytes){job->pages, job->length}, &size, err));
    job->packing->stored_bytes += size;
    return 0;
}

/*
 * Starts uploading the pending pages as a chunk. A chunk that already exists is written again,
 * because its new modification time protects it from the garbage collector.
 */
static int store_pending(struct packing *packing, struct error *err)
{
    struct buffer *pages = &packing->pending;

    if (pages->length == 0)
        return 0;

    struct digest digest = digest_of(pages->data, pages->length);
    struct stored_chunk chunk = {packing->owner, digest.text, (int64_t)pages->length / PAGE_BYTES};
    struct chunk_upload *job = xmalloc(sizeof(*job) + pages->length);
    *job = (struct chunk_upload){packing, chunk_key(&chunk), pages->length};
    buffer_drain(pages, job->pages, job->length);
    list_add(&packing->chunks, record_copy(MESSAGE_OF(stored_chunk, &chunk)));
    return thread_group_start(&packing->threads, upload_chunk, job, err);
}

static int by_digest(const void *left, const void *right)
{
    return strcmp(((const struct disk_page *)left)->digest.text,
                  ((const struct disk_page *)right)->digest.text);
}

/*
 * Returns the address of an identical disk page if this is a memory page that has one, and
 * otherwise `new_address`. Files are packed in name order, so the disk comes before the memory.
 */
static int64_t find_address(struct packing *packing, const struct packed_file *file,
                            const char *page, int64_t new_address)
{
    bool is_disk = text_equal(file->stored.name, FILE_DISK);
    bool is_memory = text_equal(file->stored.name, FILE_MEMORY);

    if (is_disk ? packing->disk_page_count == MAX_DEDUP_PAGES
                : !is_memory || packing->disk_page_count == 0)
        return new_address;

    struct disk_page sought = {digest_of(page, PAGE_BYTES), new_address};
    struct disk_page **duplicate = tfind(&sought, &packing->disk_pages, by_digest);
    if (is_disk && !duplicate) {
        struct disk_page *entry = NEW(struct disk_page);

        *entry = sought;
        check_allocation(tsearch(entry, &packing->disk_pages, by_digest));
        packing->disk_page_count++;
    }
    return duplicate && !is_disk ? (*duplicate)->address : new_address;
}

static int add_page(struct packing *packing, const struct packed_file *file, const char *page,
                    int64_t number, struct extents *changes, struct error *err)
{
    static const char zeros[PAGE_BYTES];
    size_t page_in_chunk = packing->pending.length / PAGE_BYTES;

    if (memcmp(page, zeros, PAGE_BYTES) == 0) {
        extents_add(changes, (struct extent){number, 1, HOLE});
        return 0;
    }

    int64_t new_address = ADDRESS(packing->chunks.count, page_in_chunk);
    int64_t address = find_address(packing, file, page, new_address);
    extents_add(changes, (struct extent){number, 1, address});
    if (address != new_address)
        return 0;
    buffer_append(&packing->pending, page, PAGE_BYTES);
    return page_in_chunk + 1 == CHUNK_PAGES ? store_pending(packing, err) : 0;
}

static int read_pages(int fd, int64_t first, int64_t count, char *pages, struct error *err)
{
    return file_read_at(fd, pages, count * PAGE_BYTES, first * PAGE_BYTES, err);
}

/*
 * Stores the pages in `candidates`, except those that are identical in the file `old_fd`, which may
 * be -1.
 */
static int store_pages(struct packing *packing, struct packed_file *file,
                       const struct extents *candidates, int old_fd, struct error *err)
{
    AUTO_FREE char *new_pages = xcalloc(PAGES_PER_READ, PAGE_BYTES);
    AUTO_FREE char *old_pages = xcalloc(PAGES_PER_READ, PAGE_BYTES);
    AUTO_EXTENTS struct extents changes = {0};

    EXTENTS_EACH (candidates, run) {
        if (run->address == HOLE) {
            extents_add(&changes, *run);
            continue;
        }
        for (int64_t first = run->start, end = first + run->count; first < end;
             first += PAGES_PER_READ) {
            int64_t count = MIN(PAGES_PER_READ, end - first);

            TRY(read_pages(file->fd, first, count, new_pages, err));
            if (old_fd >= 0)
                TRY(read_pages(old_fd, first, count, old_pages, err));
            for (int64_t i = 0; i < count; i++)
                if (old_fd < 0 ||
                    memcmp(new_pages + i * PAGE_BYTES, old_pages + i * PAGE_BYTES, PAGE_BYTES) != 0)
                    TRY(add_page(packing, file, new_pages + i * PAGE_BYTES, first + i, &changes,
                                 err));
        }
    }

    AUTO_EXTENTS struct extents previous = file->extents;
    file->extents = extents_overlay(&previous, &changes, pages_in(file->stored.size));
    return 0;
}

/*
 * Opens a file of a snapshot and gets its physical extents. The caller closes `*fd`, even on
 * failure.
 */
static int open_with_extents(const char *snapshot_id, const char *name, int *fd,
                             struct extents *extents, struct error *err)
{
    TRY(store_open_file(snapshot_id, name, fd, err));
    posix_fadvise(*fd, 0, 0, POSIX_FADV_RANDOM);
    return extents_of_file(*fd, extents, err);
}

/*
 * Pages that still share their disk blocks with the parent's file are unchanged, and are not read.
 */
static int pack_file(struct packing *packing, const char *name, struct error *err)
{
    const struct stored_file *inherited = index_file(packing->parent, name);
    AUTO_EXTENTS struct extents on_disk = {0};
    AUTO_EXTENTS struct extents parent_on_disk = {0};
    struct packed_file *file = NEW(struct packed_file);
    AUTO_CLOSE int old_fd = -1;
    struct stat status;

    list_add(&packing->files, file);
    TRY(open_with_extents(packing->snapshot_id, name, &file->fd, &on_disk, err));
    if (fstat(file->fd, &status) < 0)
        return fail_errno(err, "%s", name);
    if (inherited)
        TRY(open_with_extents(packing->parent_id, name, &old_fd, &parent_on_disk, err));
    file->stored = (struct stored_file){name, status.st_size};
    file->extents = runs_decode(inherited);

    AUTO_EXTENTS struct extents candidates = extents_changed(&parent_on_disk, &on_disk);
    return store_pages(packing, file, &candidates, old_fd, err);
}

/*
 * The kernel's modules are the same in many snapshots that have no common ancestor. Giving them
 * chunks of their own, which belong to no organization, makes those the same objects each time.
 */
static int pack_modules(struct packing *packing, const char *name, struct error *err)
{
    const char *owner = packing->owner;

    TRY(store_pending(packing, err));
    packing->owner = BUILT_IN_OWNER;
    TRY(pack_file(packing, name, err));
    TRY(store_pending(packing, err));
    packing->owner = owner;
    return 0;
}

/*
 * Returns the number of pages in use of each chunk, including the pending one. The caller frees it.
 */
static int64_t *count_uses(const struct packing *packing)
{
    int64_t *uses = xcalloc(packing->chunks.count + 1, sizeof(*uses));

    for (size_t i = 0; i < packing->files.count; i++)
        EXTENTS_EACH (&((struct packed_file *)packing->files.items[i])->extents, run)
            uses[CHUNK_AT(run->address)] += run->count;
    return uses;
}

static int check_chunk(void *argument, struct error *err)
{
    const struct chunk_check *check = argument;
    int64_t modified_us;
    int result = object_stat(check->key.text, &modified_us, err);

    if (result == 0 && modified_us >= check->trusted_before_us)
        result = chunk_verify(check->key.text, NULL, err);
    if (result == -ENOTCONN)
        return -ENOTCONN;
    *check->damaged = result < 0;
    return result < 0 ? damage_report(check->key.text, err) : 0;
}

/*
 * Sets `damaged` for each inherited chunk that is in use and is missing or corrupt. Reading them
 * all would cost as much as the whole VM. So a chunk is read only if it has been reported as
 * damaged, or was written after the parent's index.
 */
static int find_damaged_chunks(const struct packing *packing, const int64_t *uses, bool *damaged,
                               struct error *err)
{
    AUTO(map_done) struct map reported = {0};
    AUTO_THREAD_GROUP struct thread_group threads = {0};
    int64_t stored_us;

    TRY(object_stat(index_key(index_name(packing->parent_id).text).text, &stored_us, err));
    TRY(damage_list(&reported, err));
    for (size_t i = 0; i < packing->inherited; i++) {
        struct object_key key = chunk_key(packing->chunks.items[i]);

        if (uses[i] == 0)
            continue;

        struct chunk_check *check = NEW(struct chunk_check);
        *check =
            (struct chunk_check){key, map_get(&reported, key.text) ? 0 : stored_us, &damaged[i]};
        TRY(thread_group_start(&threads, check_chunk, check, err));
    }
    return thread_group_wait(&threads, err);
}

/* Stores again the pages that are in damaged or mostly unused chunks of the parent. */
static int rewrite_damaged_and_sparse_chunks(struct packing *packing, struct error *err)
{
    AUTO_FREE int64_t *uses = count_uses(packing);
    AUTO_FREE bool *rewrite = xcalloc(packing->inherited + 1, sizeof(*rewrite));
    int64_t pages_left = packing->is_repair ? 0 : MAX_COMPACTED_PAGES;

    if (packing->parent)
        TRY(find_damaged_chunks(packing, uses, rewrite, err));
    for (size_t i = 0; i < packing->inherited; i++) {
        const struct stored_chunk *chunk = packing->chunks.items[i];

        if (rewrite[i]) {
            packing->found_damage = true;
        } else if (text_equal(chunk->owner, packing->owner) && uses[i] <= pages_left &&
                   IS_MOSTLY_UNUSED(uses[i], chunk->pages)) {
            pages_left -= uses[i];
            rewrite[i] = true;
        }
    }
    for (size_t i = 0; i < packing->files.count; i++) {
        struct packed_file *file = packing->files.items[i];
        AUTO_EXTENTS struct extents moved = {0};

        EXTENTS_EACH (&file->extents, run)
            if (rewrite[MIN(CHUNK_AT(run->address), (int64_t)packing->inherited)])
                extents_add(&moved, *run);
        TRY(store_pages(packing, file, &moved, -1, err));
    }
    return 0;
}

/*
 * Lists the related snapshots that a download may start from: the parent, and the base snapshots
 * and templates among its ancestors. A repair keeps the list as it is.
 */
static void list_relatives(const struct packing *packing, const char *parent_name,
                           struct list *names)
{
    if (!packing->parent)
        return;
    if (!packing->is_repair)
        list_add(names, parent_name);
    for (const char *const *name = packing->parent->kin; *name; name++)
        if (packing->is_repair || text_after(*name, BASE_PREFIX) ||
            text_after(*name, TEMPLATE_PREFIX))
            list_add(names, *name);
}

/* The index lists only the chunks that are in use, so this renumbers them. */
static int store_index(struct packing *packing, int64_t *index_size, struct error *err)
{
    AUTO_FREE int64_t *numbers = count_uses(packing);
    AUTO_LIST struct list chunks = {0};
    AUTO_LIST struct list files = {0};
    AUTO_LIST struct list relatives = {0};
    struct id parent_name = index_name(packing->parent_id);

    for (size_t i = 0; i < packing->chunks.count; i++) {
        if (numbers[i] == 0)
            continue;
        numbers[i] = (int64_t)chunks.count;
        list_add(&chunks, packing->chunks.items[i]);
    }
    for (size_t i = 0; i < packing->files.count; i++) {
        struct packed_file *file = packing->files.items[i];

        EXTENTS_EACH (&file->extents, run)
            run->address = ADDRESS(numbers[CHUNK_AT(run->address)], PAGE_AT(run->address));
        runs_encode(&file->runs, &file->extents);
        file->stored.runs = buffer_bytes(&file->runs);
        list_add(&files, &file->stored);
    }
    list_relatives(packing, parent_name.text, &relatives);

    const struct snapshot_index index = {
        .version = INDEX_VERSION,
        .owner = packing->owner,
        .kin = list_array(&relatives),
        .chunks = list_array(&chunks),
        .files = list_array(&files),
        .chunk_bytes = packing->stored_bytes,
    };
    return index_put(index_name(packing->snapshot_id).text, &index, index_size, err);
}

int pack(const char *snapshot_id, const char *parent_id, const char *owner, int64_t *stored_bytes,
         struct error *err)
{
    AUTO_FREE char *directory = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);
    AUTO_OWNING_LIST struct list names = {0};
    AUTO(packing_done) struct packing packing = {snapshot_id, parent_id};
    const struct snapshot_index *parent = NULL;
    int64_t index_size = 0;

    /* If the parent's index cannot be read, store every page. */
    if (parent_id && index_get(index_name(parent_id).text, &parent, &index_size, err) < 0)
        record_free(TAKE(parent));
    packing.parent = parent;
    packing.is_repair = parent && text_equal(parent_id, snapshot_id);
    packing.stored_bytes = packing.is_repair ? parent->chunk_bytes : 0;
    packing.owner = owner ?: (parent ? parent->owner : BUILT_IN_OWNER);
    for (; parent && parent->chunks[packing.inherited]; packing.inherited++)
        list_add(&packing.chunks, parent->chunks[packing.inherited]);

    TRY(directory_list(directory, &names, err));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];

        TRY(text_equal(name, FILE_MODULES) && !index_file(parent, name)
                ? pack_modules(&packing, name, err)
                : pack_file(&packing, name, err));
    }
    TRY(rewrite_damaged_and_sparse_chunks(&packing, err));
    if (!packing.is_repair || packing.found_damage) {
        TRY(store_pending(&packing, err));
        TRY(thread_group_wait(&packing.threads, err));
        TRY(store_index(&packing, &index_size, err));
    }
    *stored_bytes = packing.stored_bytes + index_size;
    return 0;
}
