/*
 * The disk images of built-in templates, which the recipes leave in the cache directory. An image
 * may take gigabytes, so it is copied into the store, as a snapshot with only a disk, when it is
 * first needed.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "lib/error.h"
#include "lib/id.h"

struct template_image {
    struct id snapshot_id;
    int fd;
    off_t size;
};

/*
 * Makes the open file `fd` the current image of the template `name`, and takes ownership of it. The
 * image stays readable even if a recipe replaces the file.
 */
void template_image_register(const char *name, const char *snapshot_id, int fd);
/* Returns whether the snapshot is the current image of some template. */
bool template_image_exists(const char *snapshot_id);

/* Opens an image that exists. Set `image->fd` to -1 first, and close it even on failure. */
int template_image_open(const char *snapshot_id, struct template_image *image, struct error *err)
    MUST_CHECK;
void template_image_close(struct template_image *image);
/* A subvolume_filler whose argument is an open `struct template_image`. This blocks. */
int template_image_copy(const char *directory, const void *argument, struct error *err);
