#include "guest/agent/process/environment.h"

#include <string.h>
#include <sys/stat.h>

#include "guest/agent/system/defaults.h"
#include "guest/agent/trust/trust.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"
#include "schemas/guest.h"

#define SYSTEM_FILE "/etc/environment"
#define MAX_SYSTEM_FILE_SIZE KIB(64)
#define RUNTIME_DIRECTORIES "/run/user"
#define JAVA_OPTIONS "JAVA_TOOL_OPTIONS"

static void set_variable(struct list *environment, const char *entry)
{
    size_t name_length = strcspn(entry, "=") + 1;

    for (size_t i = 0; i < environment->count; i++) {
        if (strncmp(environment->items[i], entry, name_length) == 0) {
            free(environment->items[i]);
            environment->items[i] = xstrdup(entry);
            return;
        }
    }
    list_add(environment, xstrdup(entry));
}

static void set_variables(struct list *environment, const char *const *entries)
{
    for (; entries && *entries; entries++)
        set_variable(environment, *entries);
}

/* As at a login, the directory is created on first use. */
static void add_runtime_directory(const struct user *user, struct list *environment)
{
    char path[32];

    if (!file_exists(FORMAT(path, RUNTIME_DIRECTORIES "/%u", user->uid))) {
        mkdir(RUNTIME_DIRECTORIES, 0755);
        if (mkdir(path, 0700) < 0 || lchown(path, user->uid, user->gid) < 0)
            return;
    }
    list_add_format(environment, "XDG_RUNTIME_DIR=%s", path);
}

static void add_login_variables(const struct user *user, struct list *environment)
{
    list_add_copies(environment, TEXTS(("PATH=" DEFAULT_PATH), "LANG=C.UTF-8"));
    list_add_format(environment, "HOME=%s", user->home);
    list_add_format(environment, "USER=%s", user->name);
    list_add_format(environment, "LOGNAME=%s", user->name);
    list_add_format(environment, "SHELL=%s", user->shell);
    /* Root's programs often switch to another user, who could not use root's directory. */
    if (user->uid != 0)
        add_runtime_directory(user, environment);
}

/*
 * A line may start with "export" and end with a comment, and its value may be quoted. One with a $
 * is skipped: it is meant for a shell, and a literal "$PATH:/opt/bin" would break every command.
 */
static void set_from_line(char *line, struct list *environment)
{
    char *name = line + strspn(line, " \t");

    if (text_after(name, "export "))
        name += strlen("export ");

    char *value = name + strspn(name, LETTERS DIGITS "_");
    if (value == name || *value++ != '=' || strchr(value, '$'))
        return;

    size_t length = strcspn(value, "#");
    while (length > 0 && strchr(" \t", value[length - 1]))
        length--;
    value[length] = '\0';
    if (length >= 2 && strchr("'\"", *value) && value[length - 1] == *value) {
        memmove(value, value + 1, length - 2);
        value[length - 2] = '\0';
    }
    set_variable(environment, name);
}

/* The guest may have damaged the file, and commands must still run. */
static void set_from_system_file(struct list *environment)
{
    AUTO_BUFFER struct buffer content = {0};
    struct error ignored;
    struct stat status;

    if (stat(SYSTEM_FILE, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size == 0 ||
        file_read(SYSTEM_FILE, MAX_SYSTEM_FILE_SIZE, &content, &ignored) < 0)
        return;
    for (char *rest = content.data, *line; (line = strsep(&rest, "\r\n"));)
        set_from_line(line, environment);
}

/* The user's own options follow, and so override it. An empty variable stays empty. */
static void add_java_option(const char *option, struct list *environment)
{
    const char *own = NULL;

    for (size_t i = 0; option && !own && i < environment->count; i++)
        own = text_after(environment->items[i], JAVA_OPTIONS "=");
    if (!option || text_equal(own, ""))
        return;

    AUTO_FREE char *entry = xasprintf(JAVA_OPTIONS "=%s%s%s", option, own ? " " : "", own ?: "");
    set_variable(environment, entry);
}

void environment_build(const struct process_start *request, const struct user *user,
                       const char *cwd, struct list *environment)
{
    add_login_variables(user, environment);
    list_add_format(environment, "PWD=%s", cwd);
    if (request->columns)
        list_add(environment, xstrdup("TERM=xterm-256color"));
    trust_add_variables(environment);
    set_from_system_file(environment);
    set_variables(environment, defaults_get()->env);
    set_variables(environment, request->env);
    add_java_option(trust_java_option(), environment);
}
