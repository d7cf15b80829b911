/*
 * Extent lists, which map runs of a file's pages to addresses. An address is a page on the disk or
 * in a chunk. This module only assumes that two pages with the same address have the same content.
 */
#pragma once

#include "lib/error.h"
#include "services/snapshots/chunks/chunks.h"

#define AUTO_EXTENTS AUTO(extents_done)
#define EXTENTS_EACH(list, run) \
    for (struct extent *run = (list)->items; (run) && (run) < (list)->items + (list)->count; \
         (run)++)

/* Special addresses. A hole reads as zeros. An unknown address never equals any other. */
#define HOLE (-1)
#define UNKNOWN_ADDRESS (-2)

/* A run of `count` pages from page `start` of the file, at consecutive addresses. */
struct extent {
    int64_t start, count, address;
};

/*
 * Extents in file order, which do not overlap. Pages that are not listed are holes. A zeroed list
 * is empty.
 */
struct extents {
    struct extent *items;
    size_t count, capacity;
};

void extents_done(struct extents *extents);
/* Appends a run, merging it with the last one if they are contiguous. */
void extents_add(struct extents *extents, struct extent run);
/* Returns the runs of `new`, including its holes, that differ from `old`. */
struct extents extents_changed(const struct extents *old, const struct extents *new);
/* Returns the first `pages` pages of `old`, with `changes` applied. */
struct extents extents_overlay(const struct extents *old, const struct extents *changes,
                               int64_t pages);
/*
 * Gets the physical extents of a file that no longer changes. Clones of a file share addresses.
 * This blocks.
 */
int extents_of_file(int fd, struct extents *extents, struct error *err) MUST_CHECK;

/* Returns the number of pages needed to hold `bytes`. */
static inline int64_t pages_in(int64_t bytes)
{
    return (bytes + PAGE_BYTES - 1) / PAGE_BYTES;
}
