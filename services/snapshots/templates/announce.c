#include "services/snapshots/templates/announce.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "bus/bus.h"
#include "common/storage/space.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/store/cache.h"
#include "services/snapshots/templates/cluster_release.h"

#define PERIOD_MS 1000
#define COPY_SIZE MIB(16)
/* A release is announced at once, and then ever more seldom, down to this. */
#define MAX_SILENCE SECONDS(16)

struct image {
    int disk;
    off_t size;
    struct id snapshot_id;
};

/* A template's present release, whose image stays readable even as a recipe replaces it. */
struct offer {
    struct hold hold;
    int disk;
    struct id announced;
    int64_t first_announced_at, due_at;
};

static struct map offers;

static int copy_keeping_holes(const struct image *image, const char *path, struct error *err)
{
    AUTO_CLOSE int copy = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

    if (copy < 0 || ftruncate(copy, image->size) < 0)
        return fail_errno(err, "%s", path);
    for (off_t at = 0; (at = lseek(image->disk, at, SEEK_DATA)) >= 0;) {
        off_t length = MIN(lseek(image->disk, at, SEEK_HOLE) - at, COPY_SIZE);

        TRY(space_wait_for_room(length, err));
        if (lseek(copy, at, SEEK_SET) < 0 || sendfile(copy, image->disk, &at, length) < 0)
            return fail_errno(err, "%s", path);
    }
    return fsync(copy) < 0 ? fail_errno(err, "%s", path) : 0;
}

static int import(const char *directory, const void *argument, struct error *err)
{
    const struct image *image = argument;
    AUTO_FREE char *disk = xasprintf("%s/" FILE_DISK, directory);
    AUTO_FREE char *manifest = xasprintf("%s/" FILE_MANIFEST, directory);

    TRY(copy_keeping_holes(image, disk, err));
    return record_save(
        manifest,
        MESSAGE(manifest, MANIFEST_VERSION, image->snapshot_id.text, .created_us = wall_us()), err);
}

static const struct offer *find_offer(const char *snapshot_id)
{
    const struct offer *offer;

    MAP_EACH (&offers, offer)
        if (text_equal(offer->hold.snapshot_id.text, snapshot_id))
            return offer;
    return NULL;
}

bool templates_offer(const char *snapshot_id)
{
    return find_offer(snapshot_id) != NULL;
}

int templates_import(const char *snapshot_id, struct error *err)
{
    AUTO_CLOSE int disk = fcntl(find_offer(snapshot_id)->disk, F_DUPFD_CLOEXEC, 0);
    struct stat status;

    if (fstat(disk, &status) < 0)
        return fail_errno(err, "the template's image");
    return cache_add(snapshot_id, import,
                     &(struct image){disk, status.st_size, id_copy(snapshot_id)}, err);
}

static bool is_due(struct offer *offer, const struct template_release *release)
{
    int64_t now = now_ms();

    if (!text_equal(offer->announced.text, release->digest) || !bus_is_connected()) {
        offer->announced = id_copy(release->digest);
        offer->first_announced_at = offer->due_at = now;
    }
    if (now < offer->due_at)
        return false;
    offer->due_at = now + MIN((now - offer->first_announced_at) / 2, MAX_SILENCE);
    return true;
}

static int announce(const char *path, const char *name, struct error *err)
{
    /*
     * Through one descriptor, so that both files are of one release even as a recipe replaces it.
     */
    AUTO_CLOSE int directory = open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int notes = openat(directory, "release.json", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int disk = openat(directory, FILE_DISK, O_RDONLY | O_CLOEXEC);
    json_auto_t *release = json_loadfd(notes, 0, NULL);
    const char *digest = json_get_text(release, "digest");
    struct stat status;

    if (!text_made_of(digest, HEX_DIGITS, 64) || fstat(disk, &status) < 0)
        return fail(err, EINVAL, "%s is damaged; remove it, and it is made again", path);

    struct offer *offer = map_get(&offers, name);
    struct id snapshot_id;

    if (offer)
        close(offer->disk);
    else
        map_put(&offers, name, offer = NEW(struct offer));
    offer->disk = take_fd(&disk);
    cache_hold(&offer->hold, FORMAT(snapshot_id.text, TEMPLATE_PREFIX "%s", digest));

    struct shape shape = {json_get_integer(release, "vcpu"),
                          json_get_integer(release, "memory_mib"),
                          json_get_integer(release, "disk_mib")};
    AUTO_FREE char *version_path = xasprintf("/proc/self/fd/%d/version", directory);
    AUTO_FREE char *version = file_read_line(version_path);
    const struct template_release own = {name,
                                         digest,
                                         snapshot_id.text,
                                         json_get_text(release, "description"),
                                         status.st_size,
                                         status.st_mtime * 1000000,
                                         &shape};
    const struct template_release *common = common_release(&own, version);

    if (common && is_due(offer, common))
        bus_publish((struct publication){TEMPLATE_IMPORTED, name,
                                         .body = MESSAGE_OF(template_release, common)});
    return 0;
}

void templates_announce_for_ever(void)
{
    AUTO_FREE char *cache = xasprintf("%s/templates", setting_text(SETTING_CACHE));

    for (;; fiber_sleep(PERIOD_MS)) {
        AUTO_OWNING_LIST struct list names = {0};
        struct error err;

        if (directory_list(cache, &names, &err) < 0)
            continue;
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *path = xasprintf("%s/%s", cache, (char *)names.items[i]);

            if (text_is_name(names.items[i]) && announce(path, names.items[i], &err) < 0)
                log_error("announce the template %s: %s", (char *)names.items[i], err.message);
        }
    }
}
