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
 * One page that lasts would keep a whole chunk, and a long line of snapshots would need ever more
 * of them. So each stores again, up to a limit, what it needs of chunks that are mostly outdated.
 */
#define MOSTLY_OUTDATED(used, pages) (4 * (used) <= (pages))
#define MAX_PAGES_MOVED 256
/* A file that the guest has written is on its disk and in its page cache, and is stored once. */
#define MAX_PAGES_KNOWN 65536

struct known_page {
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
    bool is_repair; /* the parent is the snapshot itself, as it is stored */
    bool found_damage;
    struct list chunks; /* the parent's, and then new ones */
    size_t inherited;
    struct buffer pending; /* the pages of the next chunk */
    struct list files;
    void *known; /* a tree of the disk's new pages */
    size_t known_count;
    _Atomic int64_t stored_bytes;
    struct thread_group threads; /* storing chunks */
};

struct parcel {
    struct packing *packing;
    struct key key;
    size_t length;
    char pages[];
};

struct inquiry {
    struct key key;
    int64_t trusted_before_us;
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
    tdestroy(packing->known, free);
    record_free(packing->parent);
}

static int store_parcel(void *argument, struct error *err)
{
    const struct parcel *parcel = argument;
    int size;

    TRY(size =
            compressed_put(parcel->key.text, (struct bytes){parcel->pages, parcel->length}, err));
    parcel->packing->stored_bytes += size;
    return 0;
}

/* A chunk that is there already is written again, which tells the collector that it is wanted. */
static int store_pending(struct packing *packing, struct error *err)
{
    struct buffer *pages = &packing->pending;

    if (pages->length == 0)
        return 0;

    struct digest digest = digest_of(pages->data, pages->length);
    struct stored_chunk chunk = {packing->owner, digest.text, (int64_t)pages->length / PAGE};
    struct parcel *parcel = xmalloc(sizeof(*parcel) + pages->length);
    *parcel = (struct parcel){packing, chunk_key(&chunk), pages->length};
    buffer_drain(pages, parcel->pages, parcel->length);
    list_add(&packing->chunks, record_copy(MESSAGE_OF(stored_chunk, &chunk)));
    return thread_group_start(&packing->threads, store_parcel, parcel, err);
}

static int by_digest(const void *left, const void *right)
{
    return strcmp(((const struct known_page *)left)->digest.text,
                  ((const struct known_page *)right)->digest.text);
}

/* Where a page goes: to `fresh`, unless it is memory and the disk, packed before, has its twin. */
static int64_t find_address(struct packing *packing, const struct packed_file *file,
                            const char *page, int64_t fresh)
{
    bool is_disk = text_equal(file->stored.name, FILE_DISK);

    if (is_disk ? packing->known_count == MAX_PAGES_KNOWN : packing->known_count == 0)
        return fresh;

    struct known_page sought = {digest_of(page, PAGE), fresh};
    struct known_page **twin = tfind(&sought, &packing->known, by_digest);
    if (is_disk && !twin) {
        struct known_page *known = NEW(struct known_page);

        *known = sought;
        check_allocation(tsearch(known, &packing->known, by_digest));
        packing->known_count++;
    }
    return twin && !is_disk ? (*twin)->address : fresh;
}

static int add_page(struct packing *packing, const struct packed_file *file, const char *page,
                    int64_t number, struct extents *changes, struct error *err)
{
    static const char zeros[PAGE];
    size_t place = packing->pending.length / PAGE;

    if (memcmp(page, zeros, PAGE) == 0) {
        extents_add(changes, (struct extent){number, 1, HOLE});
        return 0;
    }

    int64_t fresh = ADDRESS(packing->chunks.count, place);
    int64_t address = find_address(packing, file, page, fresh);
    extents_add(changes, (struct extent){number, 1, address});
    if (address != fresh)
        return 0;
    buffer_append(&packing->pending, page, PAGE);
    return place + 1 == CHUNK_PAGES ? store_pending(packing, err) : 0;
}

/* What is past the end of the file reads as zeros. */
static int read_pages(int fd, int64_t first, int64_t count, char *pages, struct error *err)
{
    for (int64_t done = 0, length; done < count * PAGE; done += length) {
        length = pread(fd, pages + done, count * PAGE - done, first * PAGE + done);
        if (length < 0)
            return fail_errno(err, "read the snapshot");
        if (length == 0)
            memset(pages + done, 0, length = count * PAGE - done);
    }
    return 0;
}

/* Stores the pages of `suspects`, but for those that are the same in the file `old`, if any. */
static int store_pages(struct packing *packing, struct packed_file *file,
                       const struct extents *suspects, int old, struct error *err)
{
    AUTO_FREE char *now = xcalloc(PAGES_PER_READ, PAGE);
    AUTO_FREE char *before = xcalloc(PAGES_PER_READ, PAGE);
    AUTO_EXTENTS struct extents changes = {0};

    EXTENTS_EACH (suspects, run) {
        if (run->address == HOLE) {
            extents_add(&changes, *run);
            continue;
        }
        for (int64_t first = run->start, end = first + run->count; first < end;
             first += PAGES_PER_READ) {
            int64_t count = MIN(PAGES_PER_READ, end - first);

            TRY(read_pages(file->fd, first, count, now, err));
            if (old >= 0)
                TRY(read_pages(old, first, count, before, err));
            for (int64_t i = 0; i < count; i++)
                if (old < 0 || memcmp(now + i * PAGE, before + i * PAGE, PAGE) != 0)
                    TRY(add_page(packing, file, now + i * PAGE, first + i, &changes, err));
        }
    }

    AUTO_EXTENTS struct extents former = file->extents;
    file->extents = extents_overlay(&former, &changes, pages_in(file->stored.size));
    return 0;
}

/* Returns the descriptor. */
static int open_mapped(const char *snapshot_id, const char *name, struct extents *extents,
                       struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_SNAPSHOTS, snapshot_id, name);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return fail_errno(err, "%s", path);
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    TRY(extents_of_file(fd, extents, err));
    return take_fd(&fd);
}

static int pack_file(struct packing *packing, const char *name, struct error *err)
{
    const struct stored_file *inherited = index_file(packing->parent, name);
    AUTO_EXTENTS struct extents on_disk = {0};
    AUTO_EXTENTS struct extents parents_on_disk = {0};
    struct packed_file *file = NEW(struct packed_file);
    AUTO_CLOSE int old = -1;
    struct stat status;

    list_add(&packing->files, file);
    TRY(file->fd = open_mapped(packing->snapshot_id, name, &on_disk, err));
    if (fstat(file->fd, &status) < 0)
        return fail_errno(err, "%s", name);
    if (inherited)
        TRY(old = open_mapped(packing->parent_id, name, &parents_on_disk, err));
    file->stored = (struct stored_file){name, status.st_size};
    file->extents = runs_decode(inherited);

    AUTO_EXTENTS struct extents suspects = extents_changed(&parents_on_disk, &on_disk);
    return store_pages(packing, file, &suspects, old, err);
}

/* How many pages of each chunk, the pending one too, are in use; for the caller to free. */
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
    const struct inquiry *inquiry = argument;
    int64_t result = object_written_us(inquiry->key.text, err);

    if (result >= inquiry->trusted_before_us)
        result = chunk_verify(inquiry->key.text, err);
    if (result == -ENOTCONN)
        return -ENOTCONN;
    *inquiry->damaged = result < 0;
    return result < 0 ? damage_report(inquiry->key.text, err) : 0;
}

/*
 * Marks the inherited chunks in use that are missing or corrupt. To read them all would cost the
 * size of the VM, so only those are read that have been reported, or written to since the parent
 * was stored and they were last checked.
 */
static int find_damaged_chunks(const struct packing *packing, const int64_t *uses, bool *damaged,
                               struct error *err)
{
    AUTO(map_done) struct map reported = {0};
    AUTO_THREAD_GROUP struct thread_group threads = {0};
    int64_t stored_us = object_written_us(index_key(index_name(packing->parent_id).text).text, err);

    if (stored_us < 0)
        return failed(err);
    TRY(damage_list(&reported, err));
    for (size_t i = 0; i < packing->inherited; i++) {
        struct key key = chunk_key(packing->chunks.items[i]);

        if (uses[i] == 0)
            continue;

        struct inquiry *inquiry = NEW(struct inquiry);
        *inquiry = (struct inquiry){key, map_get(&reported, key.text) ? 0 : stored_us, &damaged[i]};
        TRY(thread_group_start(&threads, check_chunk, inquiry, err));
    }
    return thread_group_wait(&threads, err);
}

/* Ceases to count on the parent's chunks that are damaged, or mostly outdated. */
static int leave_poor_chunks(struct packing *packing, struct error *err)
{
    AUTO_FREE int64_t *uses = count_uses(packing);
    AUTO_FREE bool *leaving = xcalloc(packing->inherited + 1, sizeof(*leaving));
    int64_t allowance = packing->is_repair ? 0 : MAX_PAGES_MOVED;

    if (packing->parent)
        TRY(find_damaged_chunks(packing, uses, leaving, err));
    for (size_t i = 0; i < packing->inherited; i++) {
        const struct stored_chunk *chunk = packing->chunks.items[i];

        if (leaving[i]) {
            packing->found_damage = true;
        } else if (text_equal(chunk->owner, packing->owner) && uses[i] <= allowance &&
                   MOSTLY_OUTDATED(uses[i], chunk->pages)) {
            allowance -= uses[i];
            leaving[i] = true;
        }
    }
    for (size_t i = 0; i < packing->files.count; i++) {
        struct packed_file *file = packing->files.items[i];
        AUTO_EXTENTS struct extents moving = {0};

        EXTENTS_EACH (&file->extents, run)
            if (leaving[MIN(CHUNK_AT(run->address), (int64_t)packing->inherited)])
                extents_add(&moving, *run);
        TRY(store_pages(packing, file, &moving, -1, err));
    }
    return 0;
}

/* Lists only the chunks that are in use, and so numbers them afresh. */
static int store_index(struct packing *packing, struct error *err)
{
    AUTO_FREE int64_t *numbers = count_uses(packing);
    AUTO_LIST struct list chunks = {0};
    AUTO_LIST struct list files = {0};
    AUTO_LIST struct list kin = {0};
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
    if (packing->parent) {
        if (!packing->is_repair)
            list_add(&kin, parent_name.text);
        for (const char *const *name = packing->parent->kin; *name; name++)
            if (packing->is_repair || text_after(*name, BASE_PREFIX) ||
                text_after(*name, TEMPLATE_PREFIX))
                list_add(&kin, *name);
    }
    return index_put(index_name(packing->snapshot_id).text,
                     &(struct snapshot_index){INDEX_VERSION, packing->owner, list_array(&kin),
                                              list_array(&chunks), list_array(&files),
                                              packing->stored_bytes},
                     err);
}

int64_t pack(const char *snapshot_id, const char *parent_id, const char *owner, struct error *err)
{
    AUTO_FREE char *directory = store_path(STORE_SNAPSHOTS, snapshot_id, NULL);
    AUTO_OWNING_LIST struct list names = {0};
    AUTO(packing_done) struct packing packing = {snapshot_id, parent_id};
    const struct snapshot_index *parent = NULL;
    int size = 0;

    /* Without the parent's index, all is stored afresh. */
    if (parent_id && (size = index_get(index_name(parent_id).text, &parent, err)) < 0)
        record_free(TAKE(parent));
    packing.parent = parent;
    packing.is_repair = parent && text_equal(parent_id, snapshot_id);
    packing.stored_bytes = packing.is_repair ? parent->chunk_bytes : 0;
    packing.owner = owner ?: parent ? parent->owner : BUILT_IN;
    for (; parent && parent->chunks[packing.inherited]; packing.inherited++)
        list_add(&packing.chunks, parent->chunks[packing.inherited]);

    TRY(directory_list(directory, &names, err));
    for (size_t i = 0; i < names.count; i++)
        TRY(pack_file(&packing, names.items[i], err));
    TRY(leave_poor_chunks(&packing, err));
    if (packing.is_repair && !packing.found_damage)
        return packing.stored_bytes + size;
    TRY(store_pending(&packing, err));
    TRY(thread_group_wait(&packing.threads, err));
    TRY(size = store_index(&packing, err));
    return packing.stored_bytes + size;
}
