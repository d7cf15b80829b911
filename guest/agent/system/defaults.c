#include "guest/agent/system/defaults.h"

#include "lib/alloc.h"
#include "lib/text.h"
#include <string.h>
#include <sys/stat.h>

#include "lib/log.h"
#include "schemas/guest.h"

const struct defaults *defaults_get(void)
{
    static const struct defaults none, *loaded;
    static struct stat seen;
    struct stat now = {0};
    struct error err;

    stat(DEFAULTS_FILE, &now);
    if (now.st_ino != seen.st_ino ||
        memcmp(&now.st_ctim, &seen.st_ctim, sizeof(now.st_ctim)) != 0) {
        seen = now;
        record_free(TAKE(loaded));
        /* The guest may have damaged the file, and commands must still run. */
        if (S_ISREG(now.st_mode) && record_load(TYPE(defaults), DEFAULTS_FILE, &loaded, &err) < 0)
            log_warning("%s", err.message);
    }
    return loaded ?: &none;
}

char *defaults_resolve_path(const struct user *user, const char *path)
{
    const char *workdir = defaults_get()->workdir;

    if (!workdir || *path == '/' || text_equal(path, "~") || text_after(path, "~/"))
        return user_path(user, path);

    AUTO_FREE char *joined = xasprintf("%s%s%s", workdir, *path ? "/" : "", path);
    return user_path(user, joined);
}
