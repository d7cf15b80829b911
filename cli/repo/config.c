#include "cli/repo/config.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define COPIED_SETTINGS \
    "^(user\\.(name|email)|remote\\..+\\.(url|fetch)|branch\\..+\\.(remote|merge)|" \
    "submodule\\..+\\.(url|active))$"
#define MAX_EXCLUDES_SIZE MIB(16)

/* Returns the @ that ends a URL's user and password, or NULL. */
static const char *end_of_credentials(const char *authority)
{
    size_t length = strcspn(authority, "/");
    const char *at = memrchr(authority, '@', length), *colon = memrchr(authority, ':', length);

    /* What follows a colon and is not a port is a password with a slash in it. */
    if (!at && colon && colon + 1 + strspn(colon + 1, DIGITS) != authority + length)
        return strrchr(authority, '@');
    return at;
}

char *url_without_credentials(const char *url)
{
    const char *separator = strstr(url, "://");

    if (!separator)
        return xstrdup(url);

    const char *authority = separator + strlen("://"), *at = end_of_credentials(authority);
    const char *host = at ? at + 1 : authority;
    /* Over HTTP a token is often given as the user. SSH needs its user, which is no secret. */
    int user_length = at && text_after(url, "ssh://") ? (int)strcspn(authority, ":@") : 0;

    return xasprintf("%.*s%s%.*s", (int)(authority - url) + user_length, url,
                     user_length ? "@" : "", (int)strcspn(host, "?#"), host);
}

static void append_quoted(struct buffer *file, const char *text, size_t length)
{
    buffer_printf(file, "\"");
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '\n')
            buffer_printf(file, "\\n");
        else
            buffer_printf(file, "%s%c", strchr("\"\\", text[i]) ? "\\" : "", text[i]);
    }
    buffer_printf(file, "\"");
}

/* `key` is SECTION.NAME or SECTION.SUBSECTION.NAME. */
static void append_setting(struct buffer *file, const char *key, const char *value)
{
    const char *first_dot = strchr(key, '.'), *last_dot = strrchr(key, '.');

    buffer_printf(file, "[%.*s", (int)(first_dot - key), key);
    if (last_dot != first_dot) {
        buffer_printf(file, " ");
        append_quoted(file, first_dot + 1, last_dot - first_dot - 1);
    }
    buffer_printf(file, "]\n\t%s = ", last_dot + 1);
    append_quoted(file, value, strlen(value));
    buffer_printf(file, "\n");
}

int config_for_guest(const struct repository *repository, struct buffer *file, struct error *err)
{
    AUTO_BUFFER struct buffer settings = {0};
    AUTO_FREE char *name = xstrdup(DEFAULT_GIT_NAME), *email = xstrdup(DEFAULT_GIT_EMAIL);

    if (git_run(&repository->git, TEXTS("config", "-z", "--get-regexp", (COPIED_SETTINGS)), NULL,
                &settings, err) < 0 &&
        err->code != ESRCH)
        return failed(err);
    append_setting(file, "core.repositoryformatversion", repository->uses_sha256 ? "1" : "0");
    if (repository->uses_sha256)
        append_setting(file, "extensions.objectformat", "sha256");

    while (settings.length > 0) {
        AUTO_FREE char *key = git_next_item(&settings, '\0');
        char *value = strchr(key, '\n');

        if (value)
            *value++ = '\0';

        AUTO_FREE char *safe = url_without_credentials(value ?: "true");
        char **identity = text_equal(key, "user.name")    ? &name
                          : text_equal(key, "user.email") ? &email
                                                          : NULL;
        if (identity) {
            free(*identity);
            *identity = TAKE(safe);
        } else if (!strstr(key, "://")) {
            append_setting(file, key, safe);
        }
    }
    append_setting(file, "user.name", name);
    append_setting(file, "user.email", email);
    return 0;
}

static char *global_excludes_path(const struct repository *repository)
{
    char *configured = repository_setting(&repository->git, "--path", "core.excludesFile");
    const char *directory = getenv("XDG_CONFIG_HOME");

    if (configured)
        return configured;
    if (directory && *directory)
        return xasprintf("%s/git/ignore", directory);
    return xasprintf("%s/.config/git/ignore", getenv("HOME") ?: "");
}

int excludes_for_guest(const struct repository *repository, struct buffer *file, struct error *err)
{
    AUTO_FREE char *global = global_excludes_path(repository);
    AUTO_FREE char *local = xasprintf("%s/info/exclude", repository->common_directory);

    for (const char *const *path = TEXTS(global, local); *path; path++) {
        if (access(*path, R_OK) < 0)
            continue;
        TRY(file_read(*path, MAX_EXCLUDES_SIZE, file, err));
        buffer_printf(file, "\n");
    }
    return 0;
}
