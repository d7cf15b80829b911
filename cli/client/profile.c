#include "cli/client/profile.h"

#include <libgen.h>
#include <pwd.h>
#include <string.h>
#include <sys/fsuid.h>

#include "cli/client/text_file.h"
#include "lib/alloc.h"
#include "lib/json.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define CONTEXTS_FILE "contexts.json"

static bool has_state_flag, ignores_current_context;

/* Returns the user who ran this program through sudo, or NULL. */
static const struct passwd *sudo_user(void)
{
    int64_t uid;

    if (geteuid() != 0 || !text_to_integer(getenv("SUDO_UID"), 0, INT32_MAX, &uid))
        return NULL;
    return getpwuid(uid);
}

char *profile_home_path(const char *name)
{
    const struct passwd *user = sudo_user();

    return xasprintf("%s/.config/berth/%s", user ? user->pw_dir : getenv("HOME") ?: "/root", name);
}

static int load_file(struct profile *profile, struct error *err)
{
    AUTO_FREE char *home_path = profile_home_path(CLIENT_FILE);
    AUTO_FREE char *stack_path = xasprintf("%s/" CLIENT_FILE, setting_text(SETTING_STATE));
    const char *path =
        !setting_given(SETTING_STATE) && file_exists(home_path) ? home_path : stack_path;
    AUTO_BUFFER struct buffer text = {0};
    static json_t *file; /* owns the strings of the profile */

    if (file_read(path, KIB(64), &text, err) < 0)
        return fail(err, err->code,
                    "no stack was found (%s); run sudo berth up --detach, or berth login URL",
                    err->message);
    file = json_parse(text.data);
    *profile = (struct profile){json_get_text(file, "url"), json_get_text(file, "token"),
                                json_get_text(file, "state")};
    if (!profile->url || !profile->token)
        return fail(err, EINVAL, "%s is damaged; run sudo berth up to write it again", path);
    return 0;
}

/* An empty value is usually an unset shell variable, and must not select the local stack. */
static void refuse_empty_flag(enum setting setting)
{
    if (text_equal(setting_flag(setting), ""))
        usage_error("--%s is empty; give it a value, or leave it out", setting_rows[setting].flag);
}

void profile_read_flags(void)
{
    refuse_empty_flag(SETTING_URL);
    refuse_empty_flag(SETTING_TOKEN);
    refuse_empty_flag(SETTING_STATE);
    refuse_empty_flag(SETTING_CONTEXT);
    has_state_flag = setting_flag(SETTING_STATE);
    if (setting_flag(SETTING_CONTEXT) && (has_state_flag || setting_flag(SETTING_URL)))
        usage_error("--context and --%s both select a stack; give one of them",
                    has_state_flag ? "state" : "url");
}

void profile_ignore_current_context(void)
{
    ignores_current_context = true;
}

/* --state selects a stack, even if the environment has the URL and the key of another. */
static void prefer_flag_to_environment(const struct profile *selected)
{
    const char *url = setting_given(SETTING_URL);

    if (!url || text_equal(url, selected->url))
        return;
    if (setting_flag(SETTING_URL))
        usage_error("--url and --state name different stacks; give one of them");
    unsetenv(setting_rows[SETTING_URL].variable);
    unsetenv(setting_rows[SETTING_TOKEN].variable);
}

int profile_load_contexts(json_t **file, struct error *err)
{
    AUTO_FREE char *path = profile_home_path(CONTEXTS_FILE);

    if (!file_exists(path)) {
        *file = json_pack("{s:s,s:{}}", "current", LOCAL_CONTEXT, "contexts");
        return 0;
    }
    if (text_file_read_json(path, file, err) < 0)
        return fail(err, err->code, "%s; repair or remove it", err->message);
    if (!json_get_text(*file, "current") || !json_is_object(json_object_get(*file, "contexts")))
        return fail(err, EINVAL, "%s is damaged; remove it, and run berth login again", path);
    return 0;
}

/* A NULL `name` is the current context. */
static int load_context(const char *name, struct profile *profile, struct error *err)
{
    static json_t *file; /* owns the strings of the profile */

    if (!text_equal(name, LOCAL_CONTEXT)) {
        json_decref(TAKE(file));
        TRY(profile_load_contexts(&file, err));
        name = name ?: json_get_text(file, "current");
    }
    if (text_equal(name, LOCAL_CONTEXT))
        return load_file(profile, err);

    const json_t *context = json_object_get(json_object_get(file, "contexts"), name);
    *profile = (struct profile){json_get_text(context, "url"), json_get_text(context, "token")};
    if (!profile->url || !*profile->url || !profile->token)
        return fail(err, EINVAL, "there is no context '%s'; see berth context ls", name);
    return 0;
}

/* A context that is asked for by name overrides the environment, also for the programs that we
 * start. */
static int use_context(const char *name, struct profile *profile, struct error *err)
{
    TRY(load_context(name, profile, err));
    setting_override(SETTING_URL, profile->url);
    setting_override(SETTING_TOKEN, setting_flag(SETTING_TOKEN) ?: profile->token);
    return 0;
}

static int load_selected(struct profile *profile, struct error *err)
{
    const char *url = setting_given(SETTING_URL);

    if (has_state_flag) {
        TRY(load_file(profile, err));
        prefer_flag_to_environment(profile);
        return 0;
    }
    if (setting_flag(SETTING_CONTEXT) || (setting_given(SETTING_CONTEXT) && !url))
        return use_context(setting_given(SETTING_CONTEXT), profile, err);
    if (url && setting_given(SETTING_TOKEN))
        return 0;
    if (url || setting_given(SETTING_STATE) || ignores_current_context)
        return load_file(profile, err);
    return load_context(NULL, profile, err);
}

int profile_load(const struct profile **loaded, struct error *err)
{
    static struct profile profile;
    struct profile found = {0};

    *loaded = &profile;
    if (profile.url)
        return 0;
    TRY(load_selected(&found, err));
    /* `berth ssh` passes its choice on as a URL or a state directory, which this could override. */
    unsetenv(setting_rows[SETTING_CONTEXT].variable);

    const char *url = setting_given(SETTING_URL), *token = setting_given(SETTING_TOKEN);
    if (url && !token && !text_equal(url, found.url))
        return fail(err, EINVAL, "%s is not the local stack, so it needs BERTH_TOKEN", url);
    profile = (struct profile){url ?: found.url, token ?: found.token, found.state};
    return 0;
}

/*
 * Accesses files as `user`, or as this process again if that is NULL. Otherwise a symbolic link in
 * the user's home directory could make root write anywhere.
 */
static void set_filesystem_user(const struct passwd *user)
{
    setfsgid(user ? user->pw_gid : getegid());
    setfsuid(user ? user->pw_uid : geteuid());
}

static int write_home_file(const char *name, struct bytes content, struct error *err)
{
    AUTO_FREE char *path = profile_home_path(name);
    AUTO_FREE char *directory = xstrdup(path);

    set_filesystem_user(sudo_user());

    int result = directory_make(dirname(directory), 0700, err);
    if (result == 0)
        result = file_replace_durably(path, content, 0600, err);
    set_filesystem_user(NULL);
    return result;
}

int profile_save_contexts(const json_t *file, struct error *err)
{
    AUTO_FREE char *text = json_serialize(file);

    return write_home_file(CONTEXTS_FILE, (struct bytes){text, strlen(text)}, err);
}

int profile_save(const struct profile *profile, struct error *err)
{
    json_auto_t *file = json_pack("{s:s,s:s,s:o}", "url", profile->url, "token", profile->token,
                                  "state", json_text(profile->state));
    AUTO_FREE char *text = json_serialize(file);
    AUTO_FREE char *stack_path = xasprintf("%s/" CLIENT_FILE, profile->state);
    const struct passwd *user = sudo_user();
    struct bytes content = {text, strlen(text)};

    TRY(file_replace(stack_path, content, 0600, err));
    if (user && chown(stack_path, user->pw_uid, user->pw_gid) < 0)
        return fail_errno(err, "%s", stack_path);
    if (write_home_file(CLIENT_FILE, content, err) < 0)
        fprintf(stderr, "berth: %s; commands will need --state %s\n", err->message, profile->state);
    return 0;
}

void profile_remove(const char *state)
{
    AUTO_FREE char *path = profile_home_path(CLIENT_FILE);

    set_filesystem_user(sudo_user());

    json_auto_t *file = json_load_file(path, 0, NULL);
    if (text_equal(json_get_text(file, "state"), state) && unlink(path) == 0)
        rmdir(dirname(path));
    set_filesystem_user(NULL);
}
