#include "cli/supervisor/api_certificate.h"

#include <string.h>

#include "cli/supervisor/child.h"
#include "cli/supervisor/mount_namespace.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"

struct copy {
    enum setting setting;
    const char *path;
    char *original;
    struct buffer content;
    bool is_failing;
};

/* The key is first, because the API loads both when the certificate changes. */
static struct copy copies[] = {
    {SETTING_TLS_KEY, MOUNTED_STATE "/tls-key.pem"},
    {SETTING_TLS_CERT, MOUNTED_STATE "/tls-cert.pem"},
};

static int update(struct copy *copy, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};

    TRY(file_read(copy->original, MIB(1), &content, err));
    if (content.length > 0 && content.length == copy->content.length &&
        memcmp(content.data, copy->content.data, content.length) == 0)
        return 0;
    TRY(file_replace(copy->path, buffer_bytes(&content), 0600, err));
    if (chown(copy->path, CONTROL_USER, CONTROL_USER) < 0)
        return fail_errno(err, "%s", copy->path);
    buffer_consume(&copy->content, copy->content.length);
    buffer_append(&copy->content, content.data, content.length);
    return 0;
}

int api_certificate_copy(struct error *err)
{
    for (struct copy *copy = copies; copy < copies + COUNT(copies); copy++) {
        if (!setting_given(copy->setting)) {
            TRY(tree_remove(copy->path, err));
            continue;
        }
        copy->original = xstrdup(setting_given(copy->setting));
        TRY(update(copy, err));
        setting_override(copy->setting, copy->path);
    }
    return 0;
}

void api_certificate_refresh(void)
{
    for (struct copy *copy = copies; copy < copies + COUNT(copies); copy++) {
        struct error err;
        bool was_failing = copy->is_failing;

        copy->is_failing = copy->original && update(copy, &err) < 0;
        if (copy->is_failing && !was_failing)
            log_warning("%s; still using the previous certificate", err.message);
    }
}
