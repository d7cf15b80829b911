#include "guest/agent/trust/files.h"

#include <fcntl.h>
#include <libgen.h>
#include <nettle/base64.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/os/file.h"

#define MAX_FILE_SIZE MIB(16)
#define PEM_START "-----BEGIN CERTIFICATE-----"

int guest_file_read(const char *path, struct buffer *content, struct error *err)
{
    struct stat status;

    buffer_append(content, "", 0);
    if (stat(path, &status) < 0)
        return errno == ENOENT ? 0 : fail_errno(err, "%s", path);
    if (!S_ISREG(status.st_mode))
        return fail(err, EINVAL, "%s is not a regular file", path);
    buffer_reserve(content, status.st_size < MAX_FILE_SIZE ? status.st_size : 0);
    return file_read(path, MAX_FILE_SIZE, content, err);
}

static int make_parent(const char *path, struct error *err)
{
    AUTO_FREE char *copy = xstrdup(path);

    return directory_make(dirname(copy), 0755, err);
}

int guest_file_write(const char *path, const char *text, struct error *err)
{
    AUTO_FREE char *existing = realpath(path, NULL);
    struct bytes content = {text, strlen(text)};
    struct stat status;

    if (!existing || stat(existing, &status) < 0) {
        TRY(make_parent(path, err));
        return file_replace(path, content, 0644, err);
    }
    TRY(file_replace(existing, content, status.st_mode & ACCESSPERMS, err));
    return chown(existing, status.st_uid, status.st_gid) < 0 ? fail_errno(err, "%s", path) : 0;
}

int guest_file_append(const char *path, const char *text, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0644);
    off_t end = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);

    if (end < 0)
        return fail_errno(err, "%s", path);
    if (file_write_all(fd, text, strlen(text), err) == 0)
        return 0;
    /* Half a certificate would make OpenSSL refuse the whole bundle. */
    return ftruncate(fd, end) < 0 ? fail_errno(err, "%s", path) : fail_context(err, "%s", path);
}

int guest_file_link(const char *target, const char *name, struct error *err)
{
    TRY(make_parent(name, err));
    return symlink(target, name) < 0 && errno != EEXIST ? fail_errno(err, "link %s", name) : 0;
}

bool pem_next_certificate(const char **text, struct buffer *der)
{
    for (const char *start; (start = strstr(*text, PEM_START));) {
        struct base64_decode_ctx decoder;

        start += strlen(PEM_START);
        *text = strchrnul(start, '-');

        size_t encoded_length = *text - start, length = BASE64_DECODE_LENGTH(encoded_length);
        buffer_consume(der, der->length);
        base64_decode_init(&decoder);
        if (base64_decode_update(&decoder, &length, buffer_reserve(der, length), encoded_length,
                                 start) &&
            base64_decode_final(&decoder) && length > 0) {
            buffer_commit(der, length);
            return true;
        }
    }
    return false;
}
