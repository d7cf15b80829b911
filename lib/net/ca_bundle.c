#include "lib/net/ca_bundle.h"

#include <string.h>
#include <sys/mman.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/os/file.h"

/* Small enough that its base64 form fits in an environment variable. */
#define MAX_INLINE_SIZE KIB(90)

bool ca_bundle_is_valid(const struct buffer *pem)
{
    return pem->data && strstr(pem->data, "CERTIFICATE-----") && !strstr(pem->data, "KEY-----");
}

static bool decode(const char *value, struct buffer *pem)
{
    return base64_decode(pem, value, strlen(value)) && ca_bundle_is_valid(pem);
}

const char *ca_bundle_path(enum setting setting)
{
    static char *paths[SETTING_COUNT];
    const char *value = setting_given(setting);
    AUTO_BUFFER struct buffer pem = {0};
    struct error err;

    if (!value || paths[setting])
        return paths[setting];
    if (!decode(value, &pem))
        return value;

    int fd = memfd_create(setting_rows[setting].flag, MFD_CLOEXEC);
    if (file_write_all(fd, pem.data, pem.length, &err) < 0)
        usage_error("--%s: %s", setting_rows[setting].flag, err.message);
    return paths[setting] = xasprintf("/proc/self/fd/%d", fd);
}

int ca_bundle_inline(enum setting setting, struct error *err)
{
    static struct buffer encoded[SETTING_COUNT];
    const char *value = setting_given(setting);
    AUTO_BUFFER struct buffer pem = {0};

    if (!value || decode(value, &pem))
        return 0;
    buffer_done(&pem);
    if (file_read(value, MAX_INLINE_SIZE, &pem, err) < 0)
        return fail_context(err, "--%s", setting_rows[setting].flag);
    if (!ca_bundle_is_valid(&pem))
        return fail(err, EINVAL, "--%s: %s must hold certificates in PEM, and no key",
                    setting_rows[setting].flag, value);
    base64_encode(&encoded[setting], buffer_bytes(&pem));
    setting_override(setting, encoded[setting].data);
    return 0;
}
