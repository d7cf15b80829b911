#include "services/snapshots/chunks/extents.h"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "lib/alloc.h"

#define EXTENTS_PER_CALL 4096
/* An extent with any other flag, such as a compressed one, has no reliable address. */
#define PLAIN_FLAGS (FIEMAP_EXTENT_LAST | FIEMAP_EXTENT_SHARED | FIEMAP_EXTENT_MERGED)

/* A position in an extent list. It only moves forward. */
struct cursor {
    const struct extents *extents;
    size_t next;
    bool listed; /* the last run came from the list, and was not a gap in it */
};

void extents_done(struct extents *extents)
{
    free(extents->items);
    *extents = (struct extents){0};
}

static int64_t advance(int64_t address, int64_t pages)
{
    return address < 0 ? address : address + pages;
}

void extents_add(struct extents *extents, struct extent run)
{
    struct extent *last = extents->count ? &extents->items[extents->count - 1] : NULL;

    if (last && last->start + last->count == run.start &&
        advance(last->address, last->count) == run.address) {
        last->count += run.count;
        return;
    }
    if (!last || extents->count == extents->capacity) {
        extents->capacity = MAX(64, 2 * extents->capacity);
        extents->items = xreallocarray(extents->items, extents->capacity, sizeof(run));
    }
    extents->items[extents->count++] = run;
}

/* Returns the longest run that starts at `page`. */
static struct extent run_at(struct cursor *cursor, int64_t page)
{
    for (; cursor->next < cursor->extents->count; cursor->next++) {
        const struct extent *extent = &cursor->extents->items[cursor->next];
        int64_t skipped = page - extent->start;

        cursor->listed = skipped >= 0;
        if (skipped < 0)
            return (struct extent){page, -skipped, HOLE};
        if (skipped < extent->count)
            return (struct extent){page, extent->count - skipped,
                                   advance(extent->address, skipped)};
    }
    cursor->listed = false;
    return (struct extent){page, INT64_MAX - page, HOLE};
}

struct extents extents_changed(const struct extents *old, const struct extents *new)
{
    struct cursor in_old = {old}, in_new = {new};
    struct extents changed = {0};

    for (int64_t page = 0; page < INT64_MAX;) {
        struct extent before = run_at(&in_old, page), after = run_at(&in_new, page);

        after.count = MIN(before.count, after.count);
        if (after.address != before.address || after.address == UNKNOWN_ADDRESS)
            extents_add(&changed, after);
        page += after.count;
    }
    return changed;
}

struct extents extents_overlay(const struct extents *old, const struct extents *changes,
                               int64_t pages)
{
    struct cursor in_old = {old}, in_changes = {changes};
    struct extents result = {0};

    for (int64_t page = 0; page < pages;) {
        struct extent run = run_at(&in_changes, page);
        int64_t max_count = MIN(run.count, pages - page);

        if (!in_changes.listed)
            run = run_at(&in_old, page);
        run.count = MIN(run.count, max_count);
        if (run.address != HOLE)
            extents_add(&result, run);
        page += run.count;
    }
    return result;
}

int extents_of_file(int fd, struct extents *extents, struct error *err)
{
    AUTO_FREE struct fiemap *map =
        xcalloc(1, sizeof(*map) + EXTENTS_PER_CALL * sizeof(struct fiemap_extent));

    for (int64_t page = 0;;) {
        *map = (struct fiemap){page * PAGE_BYTES, FIEMAP_MAX_OFFSET, FIEMAP_FLAG_SYNC,
                               .fm_extent_count = EXTENTS_PER_CALL};
        if (ioctl(fd, FS_IOC_FIEMAP, map) < 0)
            return fail_errno(err, "map a file's extents");
        for (size_t i = 0; i < map->fm_mapped_extents; i++) {
            const struct fiemap_extent *found = &map->fm_extents[i];
            int64_t first = (int64_t)found->fe_logical / PAGE_BYTES, start = MAX(first, page);
            bool plain = !(found->fe_flags & ~PLAIN_FLAGS) &&
                         (found->fe_logical | found->fe_physical) % PAGE_BYTES == 0;
            int64_t address = plain ? (int64_t)found->fe_physical / PAGE_BYTES : UNKNOWN_ADDRESS;

            page = MAX(page, pages_in((int64_t)(found->fe_logical + found->fe_length)));
            if (page > start)
                extents_add(extents,
                            (struct extent){start, page - start, advance(address, start - first)});
        }
        if (map->fm_mapped_extents < EXTENTS_PER_CALL)
            return 0;
    }
}
