#include "services/snapshots/templates.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "bus/bus.h"
#include "lib/alloc.h"
#include "lib/file.h"
#include "lib/log.h"
#include "lib/settings.h"
#include "lib/text.h"
#include "lib/worker.h"
#include "schemas/store.h"
#include "services/snapshots/seal.h"

#define PERIOD_MS 1000

struct image {
    int disk;
    off_t size;
    struct id snapshot_id;
};

static int copy_keeping_holes(const struct image *image, const char *path, struct error *err)
{
    AUTO_CLOSE int copy = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    if (copy < 0 || ftruncate(copy, image->size) < 0)
        return fail_errno(err, "%s", path);
    for (off_t at = 0; (at = lseek(image->disk, at, SEEK_DATA)) >= 0;) {
        off_t hole = lseek(image->disk, at, SEEK_HOLE);

        if (lseek(copy, at, SEEK_SET) < 0 || sendfile(copy, image->disk, &at, hole - at) < 0)
            return fail_errno(err, "%s", path);
    }
    return 0;
}

static int import(void *argument, struct error *err)
{
    const struct image *image = argument;
    const char *id = image->snapshot_id.text;
    AUTO_FREE char *directory = store_path(STORE_INCOMING, id, NULL);
    AUTO_FREE char *disk = store_path(STORE_INCOMING, id, FILE_DISK);
    AUTO_FREE char *manifest = store_path(STORE_INCOMING, id, FILE_MANIFEST);

    TRY(directory_make(directory, 0700, err));
    TRY(copy_keeping_holes(image, disk, err));
    TRY(record_save(manifest, MESSAGE(manifest, MANIFEST_VERSION, id, .created_us = wall_us()),
                    err));
    return seal(id, err);
}

static int offer(const char *path, const char *name, struct error *err)
{
    /* Through one descriptor, so that both files are of one release even as a recipe replaces it.
     */
    AUTO_CLOSE int directory = open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int notes = openat(directory, "release.json", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int disk = openat(directory, FILE_DISK, O_RDONLY | O_CLOEXEC);
    json_auto_t *release = json_loadfd(notes, 0, NULL);
    const char *digest = json_get_text(release, "digest");
    struct stat status;

    if (!text_made_of(digest, HEX_DIGITS, 64) || fstat(disk, &status) < 0)
        return fail(err, EINVAL, "%s is damaged; remove it, and it is made again", path);

    struct image image = {disk, status.st_size};
    FORMAT(image.snapshot_id.text, "tpl_%s", digest);
    if (!store_has_snapshot(image.snapshot_id.text))
        TRY(worker_run(import, &image, err));

    struct shape shape = {json_get_integer(release, "vcpu"),
                          json_get_integer(release, "memory_mib"),
                          json_get_integer(release, "disk_mib")};
    bus_publish(
        (struct publication){TEMPLATE_IMPORTED, name,
                             .body = MESSAGE(template_release, name, digest, image.snapshot_id.text,
                                             json_get_text(release, "description"), image.size,
                                             status.st_mtime * 1000000, &shape)});
    return 0;
}

void templates_import_for_ever(void)
{
    AUTO_FREE char *cache = xasprintf("%s/templates", setting_text(SETTING_CACHE));

    for (;; fiber_sleep(PERIOD_MS)) {
        AUTO_OWNING_LIST struct list names = {0};
        struct error err;

        if (directory_list(cache, &names, &err) < 0)
            continue;
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *path = xasprintf("%s/%s", cache, (char *)names.items[i]);

            if (text_is_name(names.items[i]) && offer(path, names.items[i], &err) < 0)
                log_error("import the template %s: %s", (char *)names.items[i], err.message);
        }
    }
}
