#include "common/build_files.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <linux/limits.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "common/path_pattern.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define WILDCARDS "*?["

struct packer {
    const struct file_tree *tree;
    const struct file_selection *selection;
    const char *root; /* the tree's directory, without a final slash */
    struct archive *archive;
    size_t item_count;

    /* Of the current pattern. */
    const char *included; /* what to take from each match, as for path_match */
    bool has_ignored, has_excluded;

    /* Of the current item. */
    size_t base_length; /* of the part of a path that `included` and `excluded` do not see */
    struct archive_entry_linkresolver *hard_links;
};

/* A directory that is not wanted for its own sake is packed when something in it is. */
struct file {
    const char *path, *name;
    struct file *parent;
    struct stat status;
    bool is_packed;
};

void file_tree_done(struct file_tree *tree)
{
    free(tree->directory);
    list_done_owning(&tree->ignored);
}

/* An SELinux label belongs to the machine, and not to the file. */
static void add_extended_attributes(struct archive_entry *entry, const char *path)
{
    char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    ssize_t length = llistxattr(path, names, sizeof(names));

    for (const char *name = names; name - names < length; name += strlen(name) + 1) {
        ssize_t size = lgetxattr(path, name, value, sizeof(value));

        if (size >= 0 && !text_equal(name, "security.selinux"))
            archive_entry_xattr_add_entry(entry, name, value, size);
    }
}

static int pack_content(struct packer *packer, const char *path, struct error *err)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    char block[KIB(64)];
    ssize_t length = -1;

    while (file >= 0 && (length = read(file, block, sizeof(block))) > 0)
        if (archive_write_data(packer->archive, block, length) != length)
            return fail(err, EIO, "%s: %s", path,
                        archive_error_string(packer->archive) ?: "it grew while it was read");
    return length < 0 ? fail_errno(err, "%s", path) : 0;
}

static void release_entry(struct archive_entry **entry)
{
    archive_entry_free(*entry);
}

static int pack_entry(struct packer *packer, const struct file *file, struct error *err)
{
    AUTO(release_entry) struct archive_entry *entry = check_allocation(archive_entry_new());
    char target[PATH_MAX] = "";

    if (S_ISLNK(file->status.st_mode) && readlink(file->path, target, sizeof(target) - 1) < 0)
        return fail_errno(err, "%s", file->path);
    archive_entry_copy_stat(entry, &file->status);
    archive_entry_copy_pathname(entry, file->name);
    if (*target)
        archive_entry_copy_symlink(entry, target);
    if (packer->tree->is_local) {
        archive_entry_set_uid(entry, 0);
        archive_entry_set_gid(entry, 0);
        /* A step's user can read a mount of the whole context, even if that is a private folder. */
        if (text_equal(file->path, packer->tree->directory))
            archive_entry_set_perm(entry, 0755);
    }
    add_extended_attributes(entry, file->path);
    if (S_ISREG(file->status.st_mode))
        archive_entry_linkify(packer->hard_links, &entry, &(struct archive_entry *){NULL});
    if (archive_write_header(packer->archive, entry) < ARCHIVE_WARN)
        return fail(err, EIO, "%s: %s", file->path, archive_error_string(packer->archive));
    if (S_ISREG(file->status.st_mode) && !archive_entry_hardlink(entry))
        TRY(pack_content(packer, file->path, err));
    return 0;
}

static int pack_with_parents(struct packer *packer, struct file *file, struct error *err)
{
    if (!file || file->is_packed)
        return 0;
    TRY(pack_with_parents(packer, file->parent, err));
    file->is_packed = true;
    return pack_entry(packer, file, err);
}

static bool is_ignored(struct packer *packer, const char *path, bool *has_exceptions)
{
    bool ignored =
        path_is_excluded(&packer->tree->ignored, path + strlen(packer->root), has_exceptions);

    packer->has_ignored |= ignored;
    return ignored;
}

static int pack_tree(struct packer *packer, struct file *file, struct error *err)
{
    const char *relative = file->path + packer->base_length;
    enum path_match match = path_match(packer->included, relative);
    AUTO_OWNING_LIST struct list children = {0};
    bool has_exceptions = false;

    if (match == PATH_DIFFERS)
        return 0;

    bool ignored = is_ignored(packer, file->path, &has_exceptions);
    bool excluded = path_is_excluded(packer->selection->excluded, relative, &has_exceptions);
    packer->has_excluded |= excluded;
    if ((ignored || excluded) && !has_exceptions)
        return 0;
    if (lstat(file->path, &file->status) < 0)
        return fail_errno(err, "%s", file->path);

    bool is_directory = S_ISDIR(file->status.st_mode);
    if (S_ISSOCK(file->status.st_mode))
        return 0;
    if (match == PATH_MATCHES && !ignored && !excluded)
        TRY(pack_with_parents(packer, file, err));
    if (is_directory)
        TRY(directory_list(file->path, &children, err));
    for (size_t i = 0; i < children.count; i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", file->path, (char *)children.items[i]);
        AUTO_FREE char *name = xasprintf("%s/%s", file->name, (char *)children.items[i]);

        TRY(pack_tree(packer, &(struct file){path, name, file}, err));
    }
    return 0;
}

/* A match that is a link is followed, but may not lead out of the tree. */
static int pack_item(struct packer *packer, const char *match, struct error *err)
{
    AUTO_FREE char *path = realpath(*match ? match : "/", NULL);
    const char *relative = text_after(path, packer->root);
    struct stat status;

    if (!path && errno == ENOENT)
        return fail(err, ENOENT, "%s is a broken link", match);
    if (!path || stat(path, &status) < 0)
        return fail_errno(err, "%s", match);
    if (!relative || (*relative && *relative != '/'))
        return fail(err, EINVAL, "%s leads to %s, outside the build's directory", match, path);

    bool is_directory = S_ISDIR(status.st_mode);
    AUTO_FREE char *name = is_directory ? xasprintf("%zu.d", packer->item_count)
                                        : xasprintf("%zu/%s", packer->item_count, basename(match));
    struct file item = {path, name};

    packer->base_length = strlen(path) - (is_directory ? 0 : strlen(basename(path)));
    archive_entry_linkresolver_free(packer->hard_links);
    packer->hard_links = check_allocation(archive_entry_linkresolver_new());
    archive_entry_linkresolver_set_strategy(packer->hard_links, ARCHIVE_FORMAT_TAR);
    TRY(pack_tree(packer, &item, err));
    packer->item_count += item.is_packed;
    return 0;
}

/* Packs what `glob` matches below `path`. Unlike a shell's, its wildcards match a leading dot. */
static int pack_matches(struct packer *packer, const char *path, const char *glob,
                        struct error *err)
{
    AUTO_OWNING_LIST struct list names = {0};
    bool has_exceptions = false;
    struct stat status;

    if (*path && (lstat(path, &status) < 0 ||
                  (is_ignored(packer, path, &has_exceptions) && !has_exceptions)))
        return 0;
    glob = path_skip_dots(glob);
    if (!*glob)
        return pack_item(packer, path, err);

    AUTO_FREE char *first = xstrndup(glob, strcspn(glob, "/"));
    if (!strpbrk(first, WILDCARDS "\\"))
        list_add(&names, xstrdup(first));
    else if (!*path || (stat(path, &status) == 0 && S_ISDIR(status.st_mode)))
        TRY(directory_list(*path ? path : "/", &names, err));
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = xasprintf("%s/%s", path, (char *)names.items[i]);

        if (fnmatch(first, names.items[i], 0) == 0)
            TRY(pack_matches(packer, child, glob + strlen(first), err));
    }
    return 0;
}

/* As in BuildKit, ".." at the top of the tree stays there. */
static int pack_pattern(struct packer *packer, const char *pattern, struct error *err)
{
    bool keeps_parents = packer->selection->keeps_parents;
    /* The part of the pattern whose directories are copied too. */
    const char *kept = keeps_parents ? strstr(pattern, "/./") ?: pattern : strchr(pattern, '\0');
    AUTO_FREE char *start = xstrndup(pattern, kept - pattern);
    AUTO_FREE char *glob = path_normalize(start);
    AUTO_FREE char *included = path_normalize(kept);
    size_t before = packer->item_count;

    packer->included = included;
    packer->has_ignored = packer->has_excluded = false;
    TRY(pack_matches(packer, packer->root, glob, err));
    if (packer->item_count > before || packer->has_excluded || strpbrk(pattern, WILDCARDS))
        return 0;
    if (packer->has_ignored && packer->tree->is_local)
        return fail(err, ENOENT, ".dockerignore leaves out %s", pattern);
    if (text_after(pattern, "../") && packer->tree->is_local)
        return fail(err, ENOENT, "%s is outside the build's directory", pattern);
    return fail(err, ENOENT, "there is no %s", pattern);
}

static void packer_done(struct packer *packer)
{
    archive_write_free(packer->archive);
    archive_entry_linkresolver_free(packer->hard_links);
}

int build_files_pack(const struct file_tree *tree, const struct file_selection *selection, int fd,
                     size_t *item_count, struct error *err)
{
    AUTO(packer_done) struct packer packer = {
        .tree = tree,
        .selection = selection,
        .root = text_equal(tree->directory, "/") ? "" : tree->directory,
        .archive = check_allocation(archive_write_new()),
    };

    archive_write_set_format_pax_restricted(packer.archive);
    archive_write_set_options(packer.archive, "hdrcharset=BINARY");
    archive_write_open_fd(packer.archive, fd);
    for (size_t i = 0; i < selection->patterns->count; i++)
        TRY(pack_pattern(&packer, selection->patterns->items[i], err));
    if (archive_write_close(packer.archive) != ARCHIVE_OK)
        return fail(err, EIO, "pack the files: %s", archive_error_string(packer.archive));
    *item_count = packer.item_count;
    return 0;
}
