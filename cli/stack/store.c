#include "cli/stack/store.h"

#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "cli/stack/host.h"
#include "cli/stack/state.h"
#include "lib/alloc.h"
#include "lib/file.h"
#include "lib/id.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/program.h"
#include "lib/settings.h"
#include "lib/text.h"

#define STORE_IMAGE "store.img"
#define READ_AHEAD_KIB "128"
#define SMALLEST_STORE MIB(1024)

/*
 * Metadata starts with a block group of 8 MiB. If data takes all the others first, the store
 * refuses writes even after it has been given room. So in a small store the two share their
 * groups, and in a large one metadata is moved to a group of full size.
 */
static bool is_small_store(void)
{
    return setting_bytes(SETTING_STORE_SIZE) < MIB(16384);
}

static int reserve_for_metadata(const char *store, struct error *err)
{
    return program_run(TEXTS("btrfs", "--quiet", "balance", "start", "-m", store), NULL, err);
}

static int make_store_image(const char *path, struct error *err)
{
    AUTO_FREE char *draft = xasprintf("%s.new", path);
    AUTO_FREE char *mkfs = host_find_program("mkfs.btrfs");
    AUTO_CLOSE int image = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    AUTO_BUFFER struct buffer chatter = {0};

    if (setting_bytes(SETTING_STORE_SIZE) < SMALLEST_STORE)
        return fail(err, EINVAL, "--store-size must be at least 1G");
    if (image < 0 || ftruncate(image, setting_bytes(SETTING_STORE_SIZE)) < 0)
        return fail_errno(err, "make the store's image");
    TRY(program_run(
        TEXTS(mkfs, "--quiet", "--metadata", "single", draft, is_small_store() ? "--mixed" : NULL),
        &chatter, err));
    return rename(draft, path) < 0 ? fail_errno(err, "make the store's image") : 0;
}

static bool is_mount_point(const char *path)
{
    struct statx status;

    return statx(AT_FDCWD, path, 0, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/*
 * A restored guest touches its memory here and there. With btrfs's own 4 MiB it would read nearly
 * all of it.
 */
static void shorten_read_ahead(const char *store)
{
    AUTO_CLOSE int directory = open(store, O_RDONLY | O_CLOEXEC);
    struct btrfs_ioctl_fs_info_args info = {0};
    char digits[UUID_DIGITS + 1], path[128];
    struct error err;

    if (ioctl(directory, BTRFS_IOC_FS_INFO, &info) < 0)
        return;
    text_hex(digits, info.fsid, sizeof(info.fsid));
    FORMAT(path, "/sys/fs/btrfs/%s/bdi/read_ahead_kb", id_from_digits("", digits).text);
    if (file_write_control(path, READ_AHEAD_KIB, &err) < 0)
        log_info("restores will be slower: %s", err.message);
}

int store_mount(struct error *err)
{
    AUTO_FREE char *store = state_path(STATE_STORE);
    AUTO_FREE char *path = state_path(STORE_IMAGE);
    struct statfs filesystem;
    struct stat image;

    TRY(directory_make(store, 0700, err));
    if (statfs(store, &filesystem) == 0 && filesystem.f_type == BTRFS_SUPER_MAGIC &&
        (!file_exists(path) || is_mount_point(store)))
        return 0;

    bool is_new = !file_exists(path);
    if (is_new)
        TRY(make_store_image(path, err));

    bool grow = setting_given(SETTING_STORE_SIZE) && stat(path, &image) == 0 &&
                image.st_size < setting_bytes(SETTING_STORE_SIZE);
    if (grow && truncate(path, setting_bytes(SETTING_STORE_SIZE)) < 0)
        return fail_errno(err, "grow the store's image");
    if (program_run(TEXTS("mount", "-t", "btrfs", "-o", "loop,noatime,nosuid,nodev,discard=async",
                          path, store),
                    NULL, err) < 0)
        return fail(
            err, ENODEV,
            "the store could not be mounted; check that a loop device is free with losetup --find");
    shorten_read_ahead(store);
    if (is_new && !is_small_store())
        TRY(reserve_for_metadata(store, err));
    return grow ? program_run(TEXTS("btrfs", "--quiet", "filesystem", "resize", "max", store), NULL,
                              err)
                : 0;
}
