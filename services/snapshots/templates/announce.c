#include "services/snapshots/templates/announce.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "bus/bus.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/store/cache.h"
#include "services/snapshots/templates/cluster_release.h"
#include "services/snapshots/templates/images.h"

#define SCAN_INTERVAL_MS 1000
/* A release is announced at once, and then at growing intervals up to this one. */
#define MAX_ANNOUNCE_INTERVAL SECONDS(16)

/* The state of one template's announcements. Its current release stays pinned. */
struct template_state {
    struct cache_pin pin;
    struct id digest;
    int64_t first_announced_at, due_at;
};

static struct map templates; /* by template name */

static bool is_due(struct template_state *state, const struct template_release *release)
{
    int64_t now = now_ms();

    if (!text_equal(state->digest.text, release->digest) || !bus_is_connected()) {
        state->digest = id_copy(release->digest);
        state->first_announced_at = state->due_at = now;
    }
    if (now < state->due_at)
        return false;
    state->due_at = now + MIN((now - state->first_announced_at) / 2, MAX_ANNOUNCE_INTERVAL);
    return true;
}

static int announce(const char *path, const char *name, struct error *err)
{
    /*
     * Open every file through one directory descriptor, so that all belong to the same release even
     * if a recipe is replacing it.
     */
    AUTO_CLOSE int directory = open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int release_file = openat(directory, "release.json", O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int disk = openat(directory, FILE_DISK, O_RDONLY | O_CLOEXEC);
    json_auto_t *release = json_loadfd(release_file, 0, NULL);
    const char *digest = json_get_text(release, "digest");
    struct stat status;

    if (!text_made_of(digest, HEX_DIGITS, 64) || fstat(disk, &status) < 0)
        return fail(err, EINVAL, "%s is damaged; remove it, and it is made again", path);

    struct template_state *state = map_get(&templates, name);
    struct id snapshot_id;

    if (!state)
        map_put(&templates, name, state = NEW(struct template_state));
    FORMAT(snapshot_id.text, TEMPLATE_PREFIX "%s", digest);
    template_image_register(name, snapshot_id.text, take_fd(&disk));
    cache_pin(&state->pin, snapshot_id.text);

    struct shape shape = {json_get_integer(release, "vcpu"),
                          json_get_integer(release, "memory_mib"),
                          json_get_integer(release, "disk_mib")};
    AUTO_FREE char *version_path = xasprintf("/proc/self/fd/%d/version", directory);
    AUTO_FREE char *version = file_read_line(version_path);
    const struct template_release own = {
        .name = name,
        .digest = digest,
        .snapshot_id = snapshot_id.text,
        .description = json_get_text(release, "description"),
        .size_bytes = status.st_size,
        .built_us = status.st_mtime * 1000000,
        .shape = &shape,
    };
    const struct template_release *shared = cluster_release_get(&own, version);

    if (shared && is_due(state, shared))
        bus_publish((struct publication){TEMPLATE_IMPORTED, name,
                                         .body = MESSAGE_OF(template_release, shared)});
    return 0;
}

void templates_announce_loop(void)
{
    AUTO_FREE char *cache = xasprintf("%s/templates", setting_text(SETTING_CACHE));

    for (;; fiber_sleep(SCAN_INTERVAL_MS)) {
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
