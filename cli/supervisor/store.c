#include "cli/supervisor/store.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "cli/supervisor/host.h"
#include "cli/supervisor/state_directory.h"
#include "common/storage/space.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

#define READ_AHEAD_KIB "128"
#define MIN_STORE_SIZE MIB(1024)
/* The size of a new image. The keeper grows it as needed. */
#define INITIAL_SIZE MIB(2048)
#define SMALL_INITIAL_SIZE MIB(512)
#define SMALL_STORE_LIMIT MIB(16384)

/*
 * btrfs starts with one metadata block group of 8 MiB. If data takes all the remaining space first,
 * the store refuses writes even after it has grown. So a small store mixes data and metadata in the
 * same block groups, and a large one has its metadata moved to a group of full size.
 */
static bool is_small_store(void)
{
    return MIN(setting_bytes(SETTING_STORE_SIZE), space_available_on_host()) < SMALL_STORE_LIMIT;
}

static int reserve_for_metadata(const char *store, struct error *err)
{
    return program_run(TEXTS("btrfs", "--quiet", "balance", "start", "-m", store), NULL, err);
}

static int make_store_image(const char *path, bool is_small, struct error *err)
{
    AUTO_FREE char *temporary = xasprintf("%s.new", path);
    AUTO_FREE char *mkfs = host_find_program("mkfs.btrfs");
    AUTO_CLOSE int image = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    AUTO_BUFFER struct buffer ignored_output = {0};
    int64_t size = is_small ? SMALL_INITIAL_SIZE : INITIAL_SIZE;

    if (image < 0 || ftruncate(image, size) < 0)
        return fail_errno(err, "make the store's image");
    if (space_allocate(image, 0, size, err) < 0 && err->code != EOPNOTSUPP) {
        unlink(temporary);
        return fail_context(err, "make a store of %ld MiB", size / MIB(1));
    }
    TRY(program_run(TEXTS(mkfs, "--quiet", "--nodiscard", "--metadata", "single", temporary,
                          is_small ? "--mixed" : NULL),
                    &ignored_output, err));
    if (rename(temporary, path) < 0)
        return fail_errno(err, "make the store's image");
    return file_flush(setting_text(SETTING_STATE), err);
}

/*
 * Records the maximum size for the keeper. Without --store-size, the saved maximum is kept. An
 * image that is older than this setting keeps its current size as its maximum.
 */
static int save_maximum(const char *image_path, struct error *err)
{
    AUTO_FREE char *path = state_path(STORE_MAXIMUM);
    int64_t maximum = setting_bytes(SETTING_STORE_SIZE), saved = file_read_number(path, "");
    struct stat image;

    if (maximum < MIN_STORE_SIZE)
        return fail(err, EINVAL, "--store-size must be at least 1G");
    if (!setting_given(SETTING_STORE_SIZE) && stat(image_path, &image) == 0)
        maximum = saved > 0 ? saved : image.st_size;
    if (maximum == saved)
        return 0;

    AUTO_FREE char *line = xasprintf("%ld\n", maximum);
    return file_replace_durably(path, (struct bytes){line, strlen(line)}, 0644, err);
}

static bool is_mount_point(const char *path)
{
    struct statx status;

    return statx(AT_FDCWD, path, 0, 0, &status) == 0 &&
           status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

/*
 * A restored guest reads its memory file at random offsets. With btrfs's default read-ahead of 4
 * MiB, nearly all of the file would be read.
 */
static void shorten_read_ahead(const char *store)
{
    AUTO_FREE char *sysfs = space_sysfs_directory(store);
    struct error err;

    if (!sysfs)
        return;

    AUTO_FREE char *path = xasprintf("%s/bdi/read_ahead_kb", sysfs);
    if (file_write_control(path, READ_AHEAD_KIB, &err) < 0)
        log_info("restores will be slower: %s", err.message);
}

/*
 * Where data and metadata share their block groups, Linux may refuse to replay a log that names
 * reflinked extents, and the store could then not be mounted after a power cut. Without a log,
 * each fsync commits a transaction instead.
 */
static int disable_tree_log_if_mixed(const char *store, struct error *err)
{
    AUTO_FREE char *sysfs = space_sysfs_directory(store);
    AUTO_FREE char *separate = sysfs ? xasprintf("%s/allocation/metadata", sysfs) : NULL;

    if (separate && file_exists(separate))
        return 0;
    return program_run(TEXTS("mount", "-o", "remount,notreelog", store), NULL, err);
}

int store_mount(struct error *err)
{
    AUTO_FREE char *store = state_path(STATE_STORE);
    AUTO_FREE char *path = state_path(STORE_IMAGE);
    bool is_new = !file_exists(path), is_small = is_small_store();
    struct statfs filesystem;

    TRY(directory_make(store, 0700, err));

    bool is_btrfs = statfs(store, &filesystem) == 0 && filesystem.f_type == BTRFS_SUPER_MAGIC;
    if (is_btrfs && is_new) {
        if (setting_given(SETTING_STORE_SIZE))
            log_warning("--store-size does not apply to a store that is directly on btrfs");
        return 0;
    }
    TRY(save_maximum(path, err));
    /*
     * Discards would punch holes in the image, which could not be filled again on a full host disk.
     */
    if (is_btrfs && is_mount_point(store)) {
        TRY(program_run(TEXTS("mount", "-o", "remount,nodiscard", store), NULL, err));
        return disable_tree_log_if_mixed(store, err);
    }
    if (is_new)
        TRY(make_store_image(path, is_small, err));
    if (program_run(
            TEXTS("mount", "-t", "btrfs", "-o", "loop,noatime,nosuid,nodev,nodiscard", path, store),
            NULL, err) < 0)
        return fail(err, ENODEV,
                    "the store could not be mounted; see dmesg, and check that a loop device is "
                    "free with losetup --find");
    TRY(disable_tree_log_if_mixed(store, err));
    shorten_read_ahead(store);
    return is_new && !is_small ? reserve_for_metadata(store, err) : 0;
}
