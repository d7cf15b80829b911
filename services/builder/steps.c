#include "services/builder/steps.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/builder/defaults.h"
#include "services/builder/image.h"
#include "services/builder/inputs.h"
#include "services/builder/run.h"
#include "services/builder/sandbox.h"
#include "services/builder/shell.h"
#include "services/builder/tools.h"
#include "services/builder/variables.h"

/* Each script gets the packages as its arguments. */
static const struct {
    const char *manager, *script;
} installers[] = {
    {"apt", "export DEBIAN_FRONTEND=noninteractive; apt-get update && "
            "apt-get install --yes --no-install-recommends -- \"$@\" && apt-get clean"},
    {"pip", "exec pip install --no-cache-dir -- \"$@\""},
    {"npm", "exec npm install --global -- \"$@\""},
};

static int install_packages(struct job *job, const json_t *step, struct error *err)
{
    const char *manager = json_get_text(step, "manager");

    for (size_t i = 0; i < COUNT(installers); i++) {
        if (!text_equal(installers[i].manager, manager))
            continue;

        json_t *command = json_pack("[s,s,s,s]", "/bin/sh", "-c", installers[i].script, manager);
        json_array_extend(command, json_object_get(step, "packages"));
        return sandbox_run(job,
                           json_pack("{s:o,s:s,s:O*}", "command", command, "user", "0", "env",
                                     json_object_get(step, "variables")),
                           err);
    }
    return fail(err, ENOSYS, "this builder does not support the package manager %s", manager);
}

static int expand_destination(const struct job *job, const json_t *step, char **destination,
                              char **owner, struct error *err)
{
    TRY(variables_expand_path(job, step, json_get_text(step, "destination"), destination, err));
    return variables_expand(job, step, json_get_text(step, "owner") ?: "", owner, err);
}

static int add_files(struct job *job, const json_t *step, struct error *err)
{
    AUTO_FREE char *destination = NULL;
    AUTO_FREE char *owner = NULL;

    TRY(expand_destination(job, step, &destination, &owner, err));
    return input_run_script(job, step, json_object_get(step, "input"), "add.sh",
                            json_pack("{s:o,s:s,s:o,s:s,s:s}", "destination",
                                      json_text(destination), "user", job_user(job), "owner",
                                      json_text(owner), "mode", json_get_text(step, "chmod") ?: "",
                                      "unpack", tools_flag(step, "unpack")),
                            err);
}

static int copy_files(struct job *job, const json_t *step, struct error *err)
{
    AUTO_FREE char *destination = NULL;
    AUTO_FREE char *owner = NULL;
    char mode[8] = "";

    TRY(expand_destination(job, step, &destination, &owner, err));
    if (json_is_integer(json_object_get(step, "mode")))
        FORMAT(mode, "%lo", json_get_integer(step, "mode"));
    return tools_run(job, "copy.sh",
                     json_pack("{s:s,s:s,s:s,s:s,s:s}", "source",
                               json_get_text(step, "source") ?: ".", "destination", destination,
                               "user", job_user(job), "owner", owner, "mode", mode),
                     tools_context(json_get_text(step, "context")), err);
}

/* Each value sees the variables as they were before the step. It replaces an ARG of its name. */
static int set_variables(struct job *job, const json_t *step, struct error *err)
{
    json_auto_t *expanded = json_object();
    const char *name;
    json_t *value;
    size_t size = 0;

    json_object_foreach (json_object_get(step, "env"), name, value) {
        AUTO_FREE char *text = NULL;

        TRY(variables_expand(job, step, json_string_value(value), &text, err));
        TRY(defaults_check_size(size += strlen(text), err));
        json_object_set_new(expanded, name, json_text(text));
    }
    json_object_update(json_object_get(job->defaults, "env"), expanded);

    size_t argument_count = json_object_size(job->arguments);
    json_object_foreach (expanded, name, value)
        json_object_del(job->arguments, name);
    if (json_object_size(job->arguments) < argument_count)
        TRY(variables_save_arguments(job, err));
    return defaults_save(job, err);
}

static int create_workdir(struct job *job, const char *path, struct error *err)
{
    AUTO_BUFFER struct buffer absolute = {0};

    TRY(tools_run(job, "workdir.sh", json_pack("{s:s,s:s}", "path", path, "user", job_user(job)),
                  NULL, err));
    TRY(sandbox_read(job, TOOLS_DIRECTORY "/workdir", &absolute, err));
    json_object_set_new(job->defaults, "workdir", json_text(absolute.data));
    return defaults_save(job, err);
}

static int set_workdir(struct job *job, const json_t *step, struct error *err)
{
    AUTO_FREE char *path = NULL;

    TRY(variables_expand_path(job, step, json_get_text(step, "path"), &path, err));
    return create_workdir(job, path, err);
}

/* With `like_docker`, a number that is no account's has root's group. */
static int make_default_user(struct job *job, const char *user, const char *add, bool like_docker,
                             struct error *err)
{
    AUTO_BUFFER struct buffer resolved = {0};

    TRY(tools_run(job, "user.sh", json_pack("{s:s,s:s}", "user", user, "add", add), NULL, err));
    if (like_docker && text_made_of(user, DIGITS, SIZE_MAX))
        TRY(sandbox_read(job, TOOLS_DIRECTORY "/user", &resolved, err));
    json_object_set_new(job->defaults, "user", json_text(resolved.data ?: user));
    return defaults_save(job, err);
}

static int set_user(struct job *job, const json_t *step, struct error *err)
{
    AUTO_FREE char *user = NULL;

    TRY(variables_expand(job, step, json_get_text(step, "user"), &user, err));
    return make_default_user(job, user, tools_flag(step, "add"), job_is_dockerfile(job), err);
}

/* `subject` is the field of the step that its description shows. */
static const struct step_type {
    const char *type, *title, *subject;
    int (*run)(struct job *job, const json_t *step, struct error *err);
} step_types[] = {
    {"run", "RUN", "command", run_step},
    {"install", "INSTALL", "packages", install_packages},
    {"copy", "COPY to", "destination", copy_files},
    {"add", "ADD to", "destination", add_files},
    {"env", "ENV", NULL, set_variables},
    {"workdir", "WORKDIR", "path", set_workdir},
    {"user", "USER", "user", set_user},
};

static const struct step_type *type_of(const json_t *step)
{
    for (size_t i = 0; i < COUNT(step_types); i++)
        if (text_equal(step_types[i].type, json_get_text(step, "type")))
            return &step_types[i];
    return NULL;
}

char *step_describe(const json_t *step)
{
    const struct step_type *type = type_of(step);
    struct buffer text = {0};
    const char *name;
    json_t *value;

    if (json_get_text(step, "label") || !type)
        return xstrdup(json_get_text(step, "label") ?: json_get_text(step, "type"));

    AUTO_FREE char *subject = shell_describe(json_object_get(step, type->subject));
    buffer_printf(&text, "%s%s%s", type->title, subject ? " " : "", subject ?: "");
    json_object_foreach (json_object_get(step, "env"), name, value)
        buffer_printf(&text, " %s", name);
    return buffer_take_text(&text);
}

int step_run(struct job *job, const json_t *step, struct error *err)
{
    const struct step_type *type = type_of(step);

    if (!type)
        return fail(err, ENOSYS, "this builder does not support that type of step");
    TRY(variables_prepare(job, step, err));
    return type->run(job, step, err);
}

int step_import(struct job *job, const json_t *from, struct error *err)
{
    const char *username = json_get_text(from, "username");
    AUTO_BUFFER struct buffer configuration = {0};

    TRY(tools_run(
        job, "import.sh",
        json_pack("{s:s,s:s,s:o,s:s}", "image_config", IMAGE_CONFIG_FILE, "image",
                  json_get_text(from, "image") ?: "", "credentials",
                  username ? json_sprintf("%s:%s", username, json_get_text(from, "password") ?: "")
                           : json_string(""),
                  "verify", json_is_true(json_object_get(from, "insecure")) ? "false" : "true"),
        tools_context(json_get_text(from, "archive")), err));
    TRY(sandbox_read(job, IMAGE_CONFIG_FILE, &configuration, err));
    TRY(defaults_from_image(job, buffer_bytes(&configuration), err));

    AUTO_FREE char *workdir = xstrdup(json_get_text(job->defaults, "workdir"));
    TRY(create_workdir(job, workdir, err));
    if (json_is_true(json_object_get(from, "add_user"))) {
        if (text_equal(json_get_text(job->defaults, "workdir"), "/"))
            json_object_del(job->defaults, "workdir");
        return make_default_user(job, "user", "yes", false, err);
    }
    if (text_made_of(job_user(job), DIGITS, SIZE_MAX))
        TRY(make_default_user(job, job_user(job), "", true, err));
    return 0;
}
