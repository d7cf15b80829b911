#include "services/keeper/store_image.h"

#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/loop.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common/storage/space.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define POLL_INTERVAL_MS 200
#define RETRY_INTERVAL SECONDS(5)
/* Shrinking moves data, so it waits this long in case the space is needed again. */
#define SHRINK_DELAY MINUTES(1)
#define COMMIT_INTERVAL SECONDS(2)

/* The store grows when its spare space is below SPARE_LOW, and shrinks above SPARE_HIGH. */
#define SPARE_LOW MIB(1536)
#define SPARE_TARGET MIB(2304)
#define SPARE_HIGH MIB(6144)
/* If the host's disk is short of space, the store shrinks until only this much is spare. */
#define MIN_SPARE MIB(768)
#define SIZE_UNIT MIB(32)

struct image {
    int file, loop, store;
};

static void image_close(struct image *image)
{
    release_fd(&image->file);
    release_fd(&image->loop);
    release_fd(&image->store);
}

static int image_open(struct image *image, int64_t size, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" STORE_IMAGE, setting_text(SETTING_STATE));
    AUTO_FREE char *store = store_path("", NULL, NULL);
    struct btrfs_ioctl_dev_info_args device = {.devid = 1};
    struct loop_info64 loop;
    struct stat file;

    if ((image->file = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC)) < 0 ||
        fstat(image->file, &file) < 0)
        return fail_errno(err, "%s", path);
    if ((image->store = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        ioctl(image->store, BTRFS_IOC_DEV_INFO, &device) < 0)
        return fail_errno(err, "%s", store);
    if ((image->loop = open((char *)device.path, O_RDONLY | O_CLOEXEC)) < 0 ||
        ioctl(image->loop, LOOP_GET_STATUS64, &loop) < 0)
        return fail_errno(err, "%s", (char *)device.path);
    if (loop.lo_inode != file.st_ino || (int64_t)device.total_bytes != size)
        return fail(err, EINVAL, "%s cannot be resized: it does not match the image %s", store,
                    path);
    return 0;
}

static int resize_filesystem(const struct image *image, int64_t size, struct error *err)
{
    struct btrfs_ioctl_vol_args arguments = {0};

    FORMAT(arguments.name, "%ld", size);
    if (ioctl(image->store, BTRFS_IOC_RESIZE, &arguments) < 0)
        return fail_errno(err, "resize the store to %ld MiB", size / MIB(1));
    return 0;
}

static int resize_device(const struct image *image, int64_t size, struct error *err)
{
    if (ftruncate(image->file, size) < 0 || fsync(image->file) < 0 ||
        ioctl(image->loop, LOOP_SET_CAPACITY) < 0)
        return fail_errno(err, "resize the store's image to %ld MiB", size / MIB(1));
    return 0;
}

/* A file system without fallocate leaves holes, which space_measure takes into account. */
static int allocate(const struct image *image, int64_t start, int64_t end, struct error *err)
{
    if (space_allocate(image->file, start, end, err) < 0 && err->code != EOPNOTSUPP)
        return failed(err);
    return 0;
}

/* The image is at least as large as the file system at every step, so a crash is harmless. */
static int resize(const struct space *space, int64_t size, struct error *err)
{
    AUTO(image_close) struct image image = {-1, -1, -1};

    TRY(image_open(&image, space->size, err));
    /* Holes are filled before shrinking too, because shrinking moves data into them. */
    TRY(allocate(&image, space->holes > 0 ? 0 : space->size, size, err));
    if (size == space->size)
        return 0;
    if (size < space->size)
        TRY(resize_filesystem(&image, size, err));
    TRY(resize_device(&image, size, err));
    if (size > space->size)
        TRY(resize_filesystem(&image, size, err));
    log_info("the store's image now has %ld MiB", size / MIB(1));
    return 0;
}

static int64_t target_size(const struct space *space)
{
    int64_t spare = space->store_spare;

    if (spare < SPARE_LOW && space->growth >= SIZE_UNIT)
        return space->size + MIN(SPARE_TARGET - spare, space->growth) / SIZE_UNIT * SIZE_UNIT;

    /* The store and the host's disk get equal shares of the space that is really there. */
    int64_t host_spare = space->host_spare - space->holes;
    int64_t surplus = spare - MAX(MIN_SPARE, MIN((spare + host_spare) / 2, SPARE_TARGET));
    bool host_is_short = host_spare < MIN_SPARE && surplus > MIN_SPARE / 2;

    if (spare > SPARE_HIGH || host_is_short || (space->holes > 0 && spare > 2 * SPARE_TARGET))
        return space->size - surplus / SIZE_UNIT * SIZE_UNIT;
    return space->size;
}

/* btrfs counts freed space only after a commit, which by default happens every 30 s. */
static void commit_if_due(void)
{
    static int64_t due_at;
    AUTO_FREE char *store = store_path("", NULL, NULL);

    if (now_ms() < due_at)
        return;

    AUTO_CLOSE int directory = open(store, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ioctl(directory, BTRFS_IOC_START_SYNC, NULL);
    due_at = deadline_in(COMMIT_INTERVAL);
}

static int resize_if_needed(struct error *err)
{
    static int64_t shrink_at, fill_holes_at;
    struct space space;

    TRY(space_measure(NULL, &space, err));
    if (space.available < space.margin)
        commit_if_due();
    if (!space.has_image)
        return 0;

    int64_t size = target_size(&space);
    if (size < space.size && space.holes == 0 && now_ms() < shrink_at)
        return 0;
    shrink_at = deadline_in(SHRINK_DELAY);
    /* Images made by older versions have holes, and so does one after fstrim. */
    if (size <= space.size && space.holes > 0) {
        if (now_ms() < fill_holes_at)
            return 0;
        fill_holes_at = deadline_in(RETRY_INTERVAL);
    } else if (size == space.size) {
        return 0;
    }
    return resize(&space, size, err);
}

static _Noreturn void run_resizer(void)
{
    struct error err, last = {0};

    program_reset_signals();
    prctl(PR_SET_NAME, "berth-store");
    close_range(STDERR_FILENO + 1, ~0U, 0);
    for (;; poll(NULL, 0, POLL_INTERVAL_MS)) {
        if (resize_if_needed(&err) == 0 || text_equal(err.message, last.message))
            continue;
        log_warning("%s", err.message);
        last = err;
    }
}

void store_image_resize_loop(void *argument UNUSED)
{
    do {
        pid_t child = fork();

        if (child == 0)
            run_resizer();

        int status;
        bool ran = child > 0 && program_wait(child, NO_DEADLINE, &status) == 0;
        AUTO_FREE char *end = ran ? program_describe_exit(status) : xstrdup("could not be started");
        log_warning("the process that resizes the store %s", end);
    } while (fiber_sleep(RETRY_INTERVAL) == 0);
}
