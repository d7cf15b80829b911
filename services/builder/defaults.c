#include "services/builder/defaults.h"

#include <string.h>

#include "lib/list.h"
#include "schemas/guest.h"
#include "services/builder/sandbox.h"
#include "services/builder/shell.h"
#include "services/builder/tools.h"

#define LOGIN_PATH_FILE "/etc/profile.d/00-berth-path.sh"

static void set_defaults(struct job *job, const struct defaults *defaults)
{
    json_t *env = json_object();

    for (const char *const *entry = defaults->env; entry && *entry; entry++) {
        const char *equals = strchr(*entry, '=');

        if (equals && equals != *entry)
            json_object_setn_new(env, *entry, equals - *entry, json_text(equals + 1));
    }
    json_decref(job->defaults);
    job->defaults = json_pack("{s:o,s:o,s:o}", "user", json_text(defaults->user), "workdir",
                              json_text(defaults->workdir), "env", env);
}

int defaults_load(struct job *job, struct error *err)
{
    AUTO_RECORD const struct defaults *defaults = NULL;
    AUTO_BUFFER struct buffer file = {0};

    if (sandbox_read(job, DEFAULTS_FILE, &file, err) < 0 && err->code != ENOENT)
        return failed(err);
    if (file.length && record_decode(TYPE(defaults), buffer_bytes(&file), NULL, &defaults, err) < 0)
        return fail_context(err, DEFAULTS_FILE);
    set_defaults(job, defaults ?: &(struct defaults){0});
    return 0;
}

/* /etc/profile resets PATH, so a login shell would otherwise lose the template's. */
static int save_login_path(struct job *job, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer script = {0};

    buffer_printf(&script, "export PATH=");
    shell_quote(&script, path);
    buffer_printf(&script, "\n");
    return sandbox_write(job, LOGIN_PATH_FILE, buffer_bytes(&script), 0644, err);
}

int defaults_check_size(size_t size, struct error *err)
{
    return size > (size_t)KIB(256)
               ? fail(err, E2BIG, "a template's variables may take at most 256 KiB")
               : 0;
}

int defaults_save(struct job *job, struct error *err)
{
    json_t *env = json_object_get(job->defaults, "env"), *value;
    AUTO_OWNING_LIST struct list entries = {0};
    AUTO_BUFFER struct buffer file = {0};
    const char *name;

    json_object_foreach (env, name, value)
        list_add_format(&entries, "%s=%s", name, json_string_value(value));
    record_encode(&file, MESSAGE(defaults, .version = DEFAULTS_VERSION,
                                 .user = json_get_text(job->defaults, "user"),
                                 .workdir = json_get_text(job->defaults, "workdir"),
                                 .env = list_array(&entries)));
    TRY(defaults_check_size(file.length, err));
    if (json_get_text(env, "PATH"))
        TRY(save_login_path(job, json_get_text(env, "PATH"), err));
    return sandbox_write(job, DEFAULTS_FILE, buffer_bytes(&file), 0644, err);
}

int defaults_restore_workdir(struct job *job, const char *user, struct error *err)
{
    const char *workdir = json_get_text(job->defaults, "workdir");

    if (!workdir || text_equal(workdir, "/"))
        return 0;
    return tools_run(job, "restore-workdir.sh",
                     json_pack("{s:s,s:s}", "path", workdir, "user", user), NULL, err);
}

int defaults_from_image(struct job *job, struct bytes configuration, struct error *err)
{
    json_auto_t *image = json_parse_untrusted(configuration, 0, NULL);
    const json_t *config = json_object_get(image, "config"), *entry;
    const char *user = json_get_text(config, "User"),
               *workdir = json_get_text(config, "WorkingDir");
    AUTO_LIST struct list env = {0};
    size_t i;

    if (!image)
        return fail(err, EBADMSG, "the image's configuration is not JSON");
    json_array_foreach (json_object_get(config, "Env"), i, entry)
        if (json_is_string(entry))
            list_add(&env, json_string_value(entry));
    set_defaults(job, &(struct defaults){.user = user && *user ? user : "root",
                                         .workdir = workdir && *workdir ? workdir : "/",
                                         .env = list_array(&env)});
    return 0;
}
