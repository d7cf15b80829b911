/*
 * Where a file's pages are, as runs. An address is a page on the disk or in a chunk; all that
 * matters here is that two pages at one address are the same.
 */
#pragma once

#include "lib/error.h"
#include "services/snapshots/chunks/chunks.h"

#define AUTO_EXTENTS AUTO(extents_done)
#define EXTENTS_EACH(list, run) \
    for (struct extent *run = (list)->items; (run) && (run) < (list)->items + (list)->count; \
         (run)++)

/* In place of an address: zeros, and pages that cannot be told to be the same as any. */
#define HOLE (-1)
#define UNKNOWN_ADDRESS (-2)

struct extent {
    int64_t start, count, address;
};

/* In order, and not overlapping. What is not listed is a hole. All zeros is empty. */
struct extents {
    struct extent *items;
    size_t count, capacity;
};

void extents_done(struct extents *extents);
/* Adds a run after all the others, joining it to the last if it continues that. */
void extents_add(struct extents *extents, struct extent run);
/* The runs of `new`, its holes among them, that are not the same in `old`. */
struct extents extents_changed(const struct extents *old, const struct extents *new);
/* The first `pages` of `old`, with `changes` laid over them. */
struct extents extents_overlay(const struct extents *old, const struct extents *changes,
                               int64_t pages);
/* Where the file system keeps a file that no longer changes. Clones share addresses. Blocks. */
int extents_of_file(int fd, struct extents *extents, struct error *err) MUST_CHECK;

static inline int64_t pages_in(int64_t bytes)
{
    return (bytes + PAGE - 1) / PAGE;
}
