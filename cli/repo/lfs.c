#include "cli/repo/lfs.h"

#include <string.h>
#include <sys/mman.h>

#include "cli/repo/guest.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define POINTER_START "version https://git-lfs.github.com/spec/v1\n"
#define POINTER_FILTER "--filter=blob:limit=1024"
#define OID_DIGITS 64
/* For all the files of one repository in one pull. */
#define MAX_LFS_FILES 20000
#define MAX_LFS_DOWNLOAD_SIZE MIB(8192)

/* Returns the path of a file under an LFS directory. The caller frees it. */
static char *object_path(const char *directory, const char *oid)
{
    return xasprintf("%s/objects/%.2s/%.2s/%s", directory, oid, oid + 2, oid);
}

static char *storage_directory(const struct repository *repository)
{
    AUTO_FREE char *storage = repository_setting(&repository->git, "--path", "lfs.storage");

    if (storage && *storage == '/')
        return TAKE(storage);
    return xasprintf("%s/%s", repository->common_directory, storage ?: "lfs");
}

static void add_if_pointer(struct bytes blob, struct list *oids)
{
    AUTO_FREE char *text = xstrndup(blob.data, blob.length);
    const char *line = text_after(text, POINTER_START) ? strstr(text, "\noid sha256:") : NULL;
    const char *oid = line ? strchr(line, ':') + 1 : "";

    if (strspn(oid, HEX_DIGITS) == OID_DIGITS)
        list_add(oids, xstrndup(oid, OID_DIGITS));
}

/* Reads every small blob, which needs neither git-lfs nor the attributes that a guest has set. */
static int find_pointers(const struct git *git, const char *revisions, struct list *oids,
                         struct error *err)
{
    AUTO_BUFFER struct buffer names = {0}, blobs = {0};

    TRY(git_run(git,
                TEXTS("rev-list", "--objects", "--no-object-names", POINTER_FILTER,
                      "--filter=object:type=blob", "--filter-provided-objects", "--ignore-missing",
                      "--stdin"),
                revisions, &names, err));
    if (names.length == 0)
        return 0;
    TRY(git_run(git, TEXTS("cat-file", "--buffer", "--batch=%(objectsize)"), names.data, &blobs,
                err));
    while (blobs.length > 0) {
        AUTO_FREE char *header = git_next_item(&blobs, '\n');
        int64_t size;

        if (!text_to_integer(header, 0, (int64_t)blobs.length - 1, &size))
            return fail(err, EBADMSG, "git cat-file printed '%s'", header);
        add_if_pointer((struct bytes){blobs.data, size}, oids);
        buffer_consume(&blobs, size + 1);
    }
    return 0;
}

int lfs_add_to_archive(const struct repository *repository, const char *revisions, struct tar *tar,
                       struct error *err)
{
    AUTO_FREE char *storage = storage_directory(repository);
    AUTO_OWNING_LIST struct list oids = {0};

    if (!file_exists(storage))
        return 0;
    TRY(find_pointers(&repository->git, revisions, &oids, err));
    for (size_t i = 0; i < oids.count; i++) {
        AUTO_FREE char *name = object_path("git/lfs", oids.items[i]);
        AUTO_FREE char *path = object_path(storage, oids.items[i]);

        if (file_exists(path))
            TRY(tar_add_file(tar, name, path, err));
    }
    return 0;
}

static int verify(FILE *file, int64_t size, const char *oid, struct error *err)
{
    if (fflush(file) != 0)
        return fail_errno(err, "save the LFS object %s", oid);

    void *content = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(file), 0) : "";
    if (content == MAP_FAILED)
        return fail_errno(err, "read the LFS object %s", oid);

    struct digest digest = digest_of(content, size);
    if (size)
        munmap(content, size);
    if (!text_equal(digest.text, oid))
        return fail(err, EBADMSG, "the sandbox's LFS object %s has the wrong content", oid);
    return 0;
}

/* Lowers `*remaining` by the size of the file. */
static int download(struct repository *repository, const char *sandbox_id, const char *oid,
                    int64_t *remaining, struct error *err)
{
    AUTO_FREE char *directory =
        xasprintf(GUEST_STATE_DIRECTORY "/sent/%s.gitdir/lfs", repository->path);
    AUTO_FREE char *source = object_path(directory, oid);
    AUTO_FREE char *path = NULL;

    TRY(repository_scratch(repository, oid, &path, err));

    AUTO_FCLOSE FILE *file = fopen(path, "w+e");
    if (!file)
        return fail_errno(err, "%s", path);

    struct guest_output output = {file, .maximum = *remaining};
    TRY(guest_download(sandbox_id, source, &output, err));
    *remaining -= output.length;
    return verify(file, output.length, oid, err);
}

int lfs_download(struct repository *repository, const struct git *quarantined,
                 const char *sandbox_id, const char *revisions, struct list *downloaded,
                 int *missing, struct error *err)
{
    AUTO_OWNING_LIST struct list oids = {0};
    int64_t remaining = MAX_LFS_DOWNLOAD_SIZE;

    TRY(find_pointers(quarantined, revisions, &oids, err));
    if (oids.count == 0)
        return 0;
    if (oids.count > MAX_LFS_FILES)
        return fail(err, E2BIG, "the sandbox has more than %d new LFS files", MAX_LFS_FILES);

    AUTO_FREE char *storage = storage_directory(repository);
    for (size_t i = 0; i < oids.count; i++) {
        const char *oid = oids.items[i];
        AUTO_FREE char *path = object_path(storage, oid);

        if (file_exists(path) || text_is_one_of(oid, list_array(downloaded)))
            continue;
        if (download(repository, sandbox_id, oid, &remaining, err) == 0)
            list_add(downloaded, xstrdup(oid));
        else if (err->code == ENOENT)
            (*missing)++;
        else
            return failed(err);
    }
    return 0;
}

int lfs_accept(struct repository *repository, const struct list *downloaded, struct error *err)
{
    if (downloaded->count == 0)
        return 0;

    AUTO_FREE char *storage = storage_directory(repository);
    for (size_t i = 0; i < downloaded->count; i++) {
        AUTO_FREE char *path = object_path(storage, downloaded->items[i]);
        AUTO_FREE char *directory = xstrndup(path, strrchr(path, '/') - path);
        AUTO_FREE char *source = NULL;

        TRY(repository_scratch(repository, downloaded->items[i], &source, err));
        TRY(directory_make(directory, 0777, err));
        TRY(file_flush(source, err));
        if (rename(source, path) < 0)
            return fail_errno(err, "%s", path);
    }
    return 0;
}
