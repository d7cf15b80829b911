#include "cli/repo/create.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "cli/client/progress.h"
#include "cli/repo/config.h"
#include "cli/repo/guest.h"
#include "cli/repo/push.h"
#include "lib/alloc.h"
#include "lib/os/file.h"

static int create_from_directory(const struct create_options *create, const char *directory,
                                 struct id *id, struct error *err)
{
    AUTO_PUSH struct push push = {0};

    /* A snapshot may have the repository already, and then needs only what has changed. */
    if (create->snapshot) {
        TRY(sandbox_create(create, id, err));
        return repo_push(directory, id->text, false, err) < 0 ? sandbox_abandon(id, err) : 0;
    }
    TRY(push_prepare(&push, directory, NULL, false, err));
    TRY(sandbox_create(create, id, err));
    return push_send(&push, id->text, err) < 0 ? sandbox_abandon(id, err) : 0;
}

/* Returns the name of the directory that git clone would make. The caller frees it. */
static char *name_in_url(const char *url)
{
    size_t end = strlen(url), start;

    while (end > 0 && url[end - 1] == '/')
        end--;
    if (end >= strlen(".git") && text_after(url + end - strlen(".git"), ".git"))
        end -= strlen(".git");
    for (start = end; start > 0 && !strchr("/:", url[start - 1]);)
        start--;
    return strspn(url + start, ".") < end - start ? xstrndup(url + start, end - start)
                                                  : xstrdup("repo");
}

static int clone_in_sandbox(const char *sandbox_id, const char *url, struct error *err)
{
    const struct git git = {"."};
    AUTO_FREE char *user = repository_setting(&git, "--no-type", "user.name");
    AUTO_FREE char *email = repository_setting(&git, "--no-type", "user.email");
    AUTO_FREE char *name = name_in_url(url);
    AUTO_BUFFER struct buffer directory = {0};
    struct guest_output output = {.buffer = &directory, .maximum = PATH_MAX};
    SHOW_PROGRESS("Cloning");

    TRY(guest_run_script(sandbox_id, "clone.sh",
                         TEXTS(url, name, user ?: DEFAULT_GIT_NAME, email ?: DEFAULT_GIT_EMAIL),
                         true, &output, err));
    return guest_set_directory(sandbox_id, &directory, err);
}

/* The sandbox clones the URL itself, so that the gateway can add a secret. */
static int create_from_http(const struct create_options *create, const char *url, struct id *id,
                            struct error *err)
{
    AUTO_FREE char *safe_url = url_without_credentials(url);
    const char *authority = strstr(safe_url, "://") + strlen("://");
    AUTO_FREE char *host = xstrndup(authority, strcspn(authority, "/"));
    AUTO_FREE char *advice =
        xasprintf("A private repository needs --secret GIT_TOKEN, after:\n"
                  "  berth secret set GIT_TOKEN --host %s --basic-user USER < token.txt",
                  host);
    struct create_options with_host = *create;
    AUTO_OWNING_LIST struct list allow = {0};

    if (!text_equal(url, safe_url))
        return fail(err, EINVAL, "the sandbox would see the credentials in the URL; give %s\n%s",
                    safe_url, advice);
    list_add_copies(&allow, list_array(&create->allow));
    list_add(&allow, xstrdup(host));
    with_host.allow = allow;
    TRY(sandbox_create(&with_host, id, err));
    if (clone_in_sandbox(id->text, url, err) == 0)
        return 0;
    if (strstr(err->message, "could not read Username")) {
        struct error cause = *err;

        error_set(err, EACCES, "%s\n%s", cause.message, advice);
    }
    return sandbox_abandon(id, err);
}

/* Any other URL, such as SSH's, is cloned on this machine, so that the user's keys stay here. */
static int create_from_local_clone(const struct create_options *create, const char *url,
                                   struct id *id, struct error *err)
{
    AUTO_FREE char *scratch = xasprintf("%s/berth-XXXXXX", getenv("TMPDIR") ?: "/var/tmp");
    struct error cleanup_error;

    if (!mkdtemp(scratch))
        return fail_errno(err, "%s", scratch);
    /* A line that is redrawn would erase SSH's prompt for a passphrase. */
    if (isatty(STDERR_FILENO))
        fputs("Cloning on this machine...\n", stderr);

    AUTO_FREE char *name = name_in_url(url);
    AUTO_FREE char *clone = xasprintf("%s/%s", scratch, name);
    int result = git_run(&(struct git){"."},
                         TEXTS("clone", "--quiet", "--recurse-submodules", "--", url, clone), NULL,
                         NULL, err);
    if (result == 0)
        result = create_from_directory(create, clone, id, err);
    if (tree_remove(scratch, &cleanup_error) < 0)
        fprintf(stderr, "berth: %s\n", cleanup_error.message);
    return result;
}

/* As in git, a colon before the first slash makes a URL. */
static bool is_url(const char *source)
{
    return source[strcspn(source, ":/")] == ':' && !file_exists(source);
}

int repo_create_sandbox(const struct create_options *create, const char *source, struct id *id,
                        struct error *err)
{
    *id->text = '\0';
    if (!source)
        return sandbox_create(create, id, err);
    if (!is_url(source))
        return create_from_directory(create, source, id, err);
    if (text_after(source, "https://") || text_after(source, "http://"))
        return create_from_http(create, source, id, err);
    return create_from_local_clone(create, source, id, err);
}
