#include "cli/templates/build_context.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "cli/client/client.h"
#include "cli/client/text_file.h"
#include "lib/alloc.h"
#include "lib/os/file.h"

int build_context_open(struct file_tree *context, const char *directory, const char *dockerfile,
                       struct error *err)
{
    AUTO_FREE char *own = xasprintf("%s.dockerignore", dockerfile);
    AUTO_FREE char *path = file_exists(own) ? TAKE(own) : xasprintf("%s/.dockerignore", directory);
    AUTO_OWNING_LIST struct list lines = {0};

    *context = (struct file_tree){realpath(directory, NULL), .is_local = true};
    if (!context->directory)
        return fail_errno(err, "%s", directory);
    if (file_exists(path))
        TRY(text_file_read_lines(path, &lines, err));
    for (size_t i = 0; i < lines.count; i++) {
        const char *pattern = skip_blanks(lines.items[i]);

        if (*pattern == '!')
            list_add_format(&context->ignored, "!%s", skip_blanks(pattern + 1));
        else if (*pattern != '#')
            list_add(&context->ignored, xstrdup(pattern));
    }
    return 0;
}

/* Uploads the file, unless the API has it already. */
static int upload(FILE *file, const struct digest *hash, struct error *err)
{
    const char *path = API_PATH("/build-contexts/%s", hash->text);
    int result = client_call((struct api_request){"GET", path}, err);

    if (result != -ENOENT)
        return result;
    if (fseek(file, 0, SEEK_SET) < 0)
        return fail_errno(err, "read");
    return client_call((struct api_request){"PUT", path, .upload_file = file}, err);
}

static void hash_more(struct digest *hash, const void *data, size_t length)
{
    char both[2 * sizeof(hash->text)];

    *hash = digest_of_text(FORMAT(both, "%s%s", hash->text, digest_of(data, length).text));
}

static void hash_header(struct digest *hash, struct archive_entry *entry)
{
    AUTO_BUFFER struct buffer header = {0};
    const char *name;
    const void *value;
    size_t size;

    buffer_printf(&header, "%o %lu %s%c%s%c%s%c", archive_entry_mode(entry),
                  archive_entry_rdev(entry), archive_entry_pathname(entry), '\0',
                  archive_entry_symlink(entry) ?: "", '\0', archive_entry_hardlink(entry) ?: "",
                  '\0');
    buffer_printf(&header, "%ld", archive_entry_size(entry));
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
        buffer_printf(&header, " %s%c%zu ", name, '\0', size);
        buffer_append(&header, value, size);
    }
    hash_more(hash, header.data, header.length);
}

static void release_archive(struct archive **archive)
{
    archive_read_free(*archive);
}

/* Hashes all but the files' times, so that a file that is only touched changes no step. */
static int hash_archive(int fd, struct digest *hash, struct error *err)
{
    AUTO(release_archive) struct archive *archive = check_allocation(archive_read_new());
    struct archive_entry *entry;
    char block[KIB(64)];
    ssize_t length;
    int status;

    lseek(fd, 0, SEEK_SET);
    archive_read_support_format_tar(archive);
    archive_read_open_fd(archive, fd, sizeof(block));
    while ((status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
           status == ARCHIVE_WARN) {
        hash_header(hash, entry);
        while ((length = archive_read_data(archive, block, sizeof(block))) > 0)
            hash_more(hash, block, length);
    }
    if (status != ARCHIVE_EOF)
        return fail(err, EIO, "read the packed files: %s", archive_error_string(archive));
    return 0;
}

int build_context_upload(const struct file_tree *context, const struct file_selection *selection,
                         struct digest *hash, struct error *err)
{
    AUTO_FCLOSE FILE *file = tmpfile();
    size_t item_count;

    *hash = (struct digest){0};
    if (!file)
        return fail_errno(err, "make a temporary file");
    TRY(build_files_pack(context, selection, fileno(file), &item_count, err));
    if (item_count == 0)
        return 0;
    TRY(hash_archive(fileno(file), hash, err));
    return upload(file, hash, err);
}

int build_context_upload_file(const char *path, struct digest *hash, struct error *err)
{
    AUTO_FCLOSE FILE *file = fopen(path, "re");
    struct stat status;

    if (!file || fstat(fileno(file), &status) < 0)
        return fail_errno(err, "%s", path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return fail(err, EINVAL, "%s: the file is empty, or is not a regular file", path);

    void *bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    if (bytes == MAP_FAILED)
        return fail_errno(err, "%s", path);
    *hash = digest_of(bytes, status.st_size);
    munmap(bytes, status.st_size);
    return upload(file, hash, err) < 0 ? fail_context(err, "%s", path) : 0;
}
