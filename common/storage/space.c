#include "common/storage/space.h"

#include <fcntl.h>
#include <linux/btrfs.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/id.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"

/* This is never counted as free, because btrfs needs it to commit writes and to delete files. */
#define BTRFS_RESERVE MIB(32)
/* Even a store fragmented into single pages has this many bytes of data per byte of metadata. */
#define DATA_PER_METADATA 32
#define ALLOCATION_STEP MIB(64)
/* While the store can still grow, other writers leave this much free for the guests. */
#define GUEST_HEADROOM MIB(512)
#define GROWTH_TIMEOUT SECONDS(30)
#define GROWTH_POLL_INTERVAL_MS 50

static int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return MAX(low, MIN(value, high));
}

static char *state_file_path(const char *name)
{
    return xasprintf("%s/%s", setting_text(SETTING_STATE), name);
}

char *space_sysfs_directory(const char *path)
{
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct btrfs_ioctl_fs_info_args info = {0};
    char digits[UUID_DIGITS + 1];

    if (directory < 0 || ioctl(directory, BTRFS_IOC_FS_INFO, &info) < 0)
        return NULL;
    text_hex(digits, info.fsid, sizeof(info.fsid));
    return xasprintf("/sys/fs/btrfs/%s", id_from_digits("", digits).text);
}

/* Reads a counter from btrfs's sysfs. Returns 0 if there is no block group of that kind. */
static int64_t allocation(const char *sysfs, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/allocation/%s", sysfs, name);

    return MAX(file_read_number(path, ""), 0);
}

/* statvfs counts data that is still in the page cache as free space. */
static int64_t unwritten_bytes(const char *sysfs)
{
    return allocation(sysfs, "data/bytes_may_use") + allocation(sysfs, "data/bytes_reserved") +
           allocation(sysfs, "mixed/bytes_may_use") + allocation(sysfs, "mixed/bytes_reserved");
}

/* Once data has taken every block group, metadata can run out while statvfs shows free space. */
static int64_t metadata_limited_free_bytes(const char *sysfs, int64_t size)
{
    int64_t unassigned = size - allocation(sysfs, "data/disk_total") -
                         allocation(sysfs, "system/disk_total") -
                         allocation(sysfs, "metadata/disk_used");

    return DATA_PER_METADATA * (unassigned - allocation(sysfs, "global_rsv_size"));
}

int64_t space_available_on_host(void)
{
    struct statvfs host;

    if (statvfs(setting_text(SETTING_STATE), &host) < 0)
        return 0;

    /* Leave more than object storage does, so that a full store can still upload snapshots. */
    int64_t size = (int64_t)(host.f_blocks * host.f_frsize);
    return (int64_t)(host.f_bavail * host.f_frsize) - HOST_RESERVE -
           clamp(size / 32, MIB(128), MIB(768));
}

static bool objects_are_on_host(void)
{
    AUTO_FREE char *drafts = state_file_path("objects/drafts");
    struct stat of_state, of_objects;

    return stat(setting_text(SETTING_STATE), &of_state) == 0 && stat(drafts, &of_objects) == 0 &&
           of_state.st_dev == of_objects.st_dev;
}

/* Fills in what depends on the image file. Returns the maximum size of the store. */
static int64_t measure_image(const char *sysfs, struct space *space)
{
    AUTO_FREE char *path = state_file_path(STORE_IMAGE);
    AUTO_FREE char *maximum = state_file_path(STORE_MAXIMUM);
    struct stat image;

    space->has_image = stat(path, &image) == 0;
    if (!space->has_image)
        return space->size;
    space->holes = MAX(image.st_size - image.st_blocks * S_BLKSIZE, 0);
    space->free = MIN(space->free, metadata_limited_free_bytes(sysfs, space->size));
    return MAX(file_read_number(maximum, ""), space->size);
}

static struct space_reserve saved_reserve(void)
{
    AUTO_FREE char *path = store_path(STORE_RESERVE, NULL, NULL);
    AUTO_RECORD const struct space_reserve *saved = NULL;
    struct error ignored;

    return record_load(TYPE(space_reserve), path, &saved, &ignored) < 0 ? (struct space_reserve){0}
                                                                        : *saved;
}

int space_save_reserve(const struct space_reserve *reserve, struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_RESERVE, NULL, NULL);

    return record_save(path, MESSAGE_OF(space_reserve, reserve), err);
}

int space_measure(const struct space_reserve *reserve, struct space *space, struct error *err)
{
    struct space_reserve reserved = reserve ? *reserve : saved_reserve();
    AUTO_FREE char *path = store_path("", NULL, NULL);
    AUTO_FREE char *sysfs = space_sysfs_directory(path);
    AUTO_FREE char *host_sysfs = space_sysfs_directory(setting_text(SETTING_STATE));
    struct statvfs store;

    if (!sysfs || statvfs(path, &store) < 0)
        return fail_errno(err, "measure the store");
    *space = (struct space){
        .size = (int64_t)(store.f_blocks * store.f_frsize),
        .free = (int64_t)(store.f_bavail * store.f_frsize) - unwritten_bytes(sysfs) - BTRFS_RESERVE,
    };

    /* With object storage on the host's disk, each byte that a guest writes is stored twice. */
    bool local_objects = objects_are_on_host();
    int64_t maximum = measure_image(sysfs, space), on_host = space_available_on_host();

    space->margin = clamp(MIN(maximum, space->size + on_host) / 16, MIB(128), MIB(512));
    space->store_spare = space->free - reserved.store_bytes;
    space->host_spare = on_host - (local_objects ? reserved.objects_bytes : 0);
    if (text_equal(sysfs, host_sysfs)) {
        int64_t shared = space->host_spare - unwritten_bytes(sysfs) - reserved.store_bytes;

        space->available = (shared - space->margin) / (local_objects ? 2 : 1);
        space->host_is_limit = true;
        return 0;
    }

    int64_t in_store = space->store_spare - space->margin;
    int64_t share = local_objects ? (space->host_spare - in_store) / 2 : space->host_spare;
    space->growth = clamp(MIN(share, space->host_spare), 0, maximum - space->size);
    space->available = in_store + space->growth;
    space->host_is_limit = space->growth < maximum - space->size;
    /* A write to a hole in the image takes space on the host's disk, as an object does. */
    if ((local_objects || space->holes > 0) &&
        space->host_spare - space->growth < space->available) {
        space->available = space->host_spare - space->growth;
        space->host_is_limit = true;
    }
    if (space->holes > 0)
        space->free = MIN(space->free, on_host);
    return 0;
}

/* The reserve is an upper bound, and a guest may have exceeded it before it was throttled. */
static int check_spare(const struct space *space, int64_t free, int64_t bytes, struct error *err)
{
    if (bytes > free || bytes > space->store_spare + space->growth + space->margin)
        return fail(err, ENOSPC, "the space that is left is kept for running sandboxes");
    return 0;
}

int space_check_room(int64_t bytes, struct error *err)
{
    struct space space;

    TRY(space_measure(NULL, &space, err));
    return check_spare(&space, space.free + space.growth, bytes, err);
}

int space_wait_for_room(int64_t bytes, struct error *err)
{
    int64_t deadline = deadline_in(GROWTH_TIMEOUT);
    struct space space;

    for (;; fiber_sleep(GROWTH_POLL_INTERVAL_MS)) {
        TRY(space_measure(NULL, &space, err));
        if (space.free - bytes >= GUEST_HEADROOM || space.growth < ALLOCATION_STEP ||
            now_ms() > deadline)
            break;
    }
    return check_spare(&space, space.free, bytes, err);
}

int space_allocate(int image, int64_t start, int64_t end, struct error *err)
{
    for (int64_t at = start; at < end; at += ALLOCATION_STEP) {
        int64_t length = MIN(ALLOCATION_STEP, end - at);

        if (space_available_on_host() < length)
            return fail(err, ENOSPC, "the disk that holds %s is full", setting_text(SETTING_STATE));
        if (fallocate(image, 0, at, length) < 0)
            return fail_errno(err, "allocate the store's image");
    }
    return 0;
}
