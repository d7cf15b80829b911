#include "services/snapshots/templates/images.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "common/storage/space.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/text.h"

#define COPY_SIZE MIB(16)

struct registration {
    struct id snapshot_id;
    int fd;
};

static struct map registrations; /* by template name */

void template_image_register(const char *name, const char *snapshot_id, int fd)
{
    struct registration *registration = map_get(&registrations, name);

    if (registration)
        close(registration->fd);
    else
        map_put(&registrations, name, registration = NEW(struct registration));
    *registration = (struct registration){id_copy(snapshot_id), fd};
}

static const struct registration *find(const char *snapshot_id)
{
    const struct registration *registration;

    MAP_EACH (&registrations, registration)
        if (text_equal(registration->snapshot_id.text, snapshot_id))
            return registration;
    return NULL;
}

bool template_image_exists(const char *snapshot_id)
{
    return find(snapshot_id) != NULL;
}

int template_image_open(const char *snapshot_id, struct template_image *image, struct error *err)
{
    struct stat status;

    image->fd = fcntl(find(snapshot_id)->fd, F_DUPFD_CLOEXEC, 0);
    if (fstat(image->fd, &status) < 0)
        return fail_errno(err, "the template's image");
    image->snapshot_id = id_copy(snapshot_id);
    image->size = status.st_size;
    return 0;
}

void template_image_close(struct template_image *image)
{
    release_fd(&image->fd);
}

static int copy_sparse(const struct template_image *image, const char *path, struct error *err)
{
    AUTO_CLOSE int copy = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    if (copy < 0 || ftruncate(copy, image->size) < 0)
        return fail_errno(err, "%s", path);
    for (off_t at = 0; (at = lseek(image->fd, at, SEEK_DATA)) >= 0;) {
        off_t length = MIN(lseek(image->fd, at, SEEK_HOLE) - at, COPY_SIZE);

        TRY(space_wait_for_room(length, err));
        if (lseek(copy, at, SEEK_SET) < 0 || sendfile(copy, image->fd, &at, length) < 0)
            return fail_errno(err, "%s", path);
    }
    return fsync(copy) < 0 ? fail_errno(err, "%s", path) : 0;
}

int template_image_copy(const char *directory, const void *argument, struct error *err)
{
    const struct template_image *image = argument;
    AUTO_FREE char *disk = xasprintf("%s/" FILE_DISK, directory);
    AUTO_FREE char *manifest = xasprintf("%s/" FILE_MANIFEST, directory);

    TRY(copy_sparse(image, disk, err));
    return record_save(
        manifest,
        MESSAGE(manifest, MANIFEST_VERSION, image->snapshot_id.text, .created_us = wall_us()), err);
}
