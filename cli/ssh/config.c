/* `berth ssh-config`: lets ssh, and every program that runs it, reach sandboxes by name. */
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/client/client.h"
#include "cli/client/profile.h"
#include "cli/commands.h"
#include "cli/ssh/options.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"

#define MAX_CONFIG_SIZE MIB(16)
/*
 * ssh puts both names into a shell command, between single quotes. They may come from a URL in a
 * repository, and OpenSSH before 9.6 does not check them.
 */
#define SAFE_HOSTS "\"*" SSH_HOST_SUFFIX ",!*'*\""
#define SAFE_USERS "\"*,!*'*\""

/*
 * Gives the directory in which ssh's commands will find the stack, or NULL for the usual one. An
 * editor has neither this command's options nor its variables, so a key from those is stored.
 */
static int locate_stack(const char *directory, char **state, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/" CLIENT_FILE, directory);
    const struct profile *profile;

    TRY(profile_load(&profile, err));
    if (!setting_given(SETTING_TOKEN)) {
        if (setting_given(SETTING_STATE) && !(*state = realpath(setting_text(SETTING_STATE), NULL)))
            return fail_errno(err, "%s", setting_text(SETTING_STATE));
        return tree_remove(path, err);
    }

    json_auto_t *file = json_pack("{s:s,s:s}", "url", profile->url, "token", profile->token);
    AUTO_FREE char *text = json_serialize(file);
    TRY(file_replace(path, (struct bytes){text, strlen(text)}, 0600, err));
    printf("Stored the API's address and your key in %s\n", path);
    *state = xstrdup(directory);
    return 0;
}

static int write_own_config(const char *path, const char *state, struct error *err)
{
    AUTO_OWNING_LIST struct list lines = {0};
    AUTO_BUFFER struct buffer text = {0};

    TRY(ssh_options(state, &lines, err));
    buffer_printf(&text, "# berth ssh-config replaces this file.\n"
                         "Match originalhost " SAFE_HOSTS " user " SAFE_USERS
                         "\n    User " SSH_DEFAULT_USER "\n");
    for (size_t i = 0; i < lines.count; i++)
        buffer_printf(&text, "    %s\n", (char *)lines.items[i]);
    TRY(file_replace_durably(path, buffer_bytes(&text), 0600, err));
    printf("Wrote %s\n", path);
    return 0;
}

/* The user may have written the line, or moved it, and may have named the file in another way. */
static bool includes_own_config(const struct buffer *config)
{
    AUTO_FREE char *copy = xstrdup(config->data);

    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
        if (strncasecmp(line + strspn(line, " \t"), "Include", strlen("Include")) == 0 &&
            strstr(line, "berth/config"))
            return true;
    return false;
}

/* The line goes first, because ssh takes the first value of each option. A link stays a link. */
static int add_include(const char *path, const char *line, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_BUFFER struct buffer old = {0};
    AUTO_BUFFER struct buffer new = {0};
    struct stat status = {.st_mode = 0600};

    if (!real && lstat(path, &status) == 0)
        return fail(err, ENOENT, "%s is a link to a file that does not exist", path);
    if (real)
        TRY(file_read(real, MAX_CONFIG_SIZE, &old, err));
    if (includes_own_config(&old))
        return 0;
    if (real && (stat(real, &status) < 0 || access(real, W_OK) < 0))
        return fail_errno(err, "%s", path);
    buffer_printf(&new, "%s\n\n", line);
    buffer_append(&new, old.data, old.length);
    TRY(file_replace_durably(real ?: path, buffer_bytes(&new), status.st_mode & ACCESSPERMS, err));
    printf("Included it at the top of %s\n", path);
    return 0;
}

int command_ssh_config(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth ssh-config [OPTIONS]",
        "Sets up ssh, so that it reaches each sandbox as NAME" SSH_HOST_SUFFIX
        ". So then do scp, sftp, rsync, git\n"
        "and editors. Writes ~/.ssh/berth/config, and adds one line to ~/.ssh/config."};
    AUTO_FREE char *directory = ssh_directory();
    AUTO_FREE char *parent = xstrdup(directory);
    AUTO_FREE char *own_config = xasprintf("%s/config", directory);
    AUTO_FREE char *user_config = xasprintf("%s/config", dirname(parent));
    AUTO_FREE char *include = xasprintf("Include \"%s\"", own_config);
    AUTO_FREE char *state = NULL;

    command_parse(invocation, &usage, NULL);
    TRY(ssh_check_path(directory, err));
    /* A wrong address or key should show now, and not in an editor's log. */
    TRY(client_call((struct api_request){"GET", "/sandboxes?limit=1"}, err));
    TRY(directory_make(directory, 0700, err));
    TRY(locate_stack(directory, &state, err));
    TRY(write_own_config(own_config, state, err));
    if (add_include(user_config, include, err) < 0) {
        struct error cause = *err;

        return fail(err, cause.code, "%s\nAdd this as the first line of that file: %s",
                    cause.message, include);
    }
    puts("Connect to a sandbox with: ssh NAME" SSH_HOST_SUFFIX);
    return 0;
}
