#include "services/builder/run.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/builder/image.h"
#include "services/builder/inputs.h"
#include "services/builder/sandbox.h"
#include "services/builder/tools.h"
#include "services/builder/variables.h"

#define PROGRAM_FILE TOOLS_DIRECTORY "/program"

static bool is_secret(const json_t *mount)
{
    return text_equal(json_get_text(mount, "type"), "secret");
}

bool run_uses_secret(const json_t *step)
{
    const json_t *mount;
    size_t i;

    json_array_foreach (json_object_get(step, "mounts"), i, mount)
        if (is_secret(mount))
            return true;
    return false;
}

/* Writes the secret to `path`, which is in memory, and adds it to `env` if the mount asks. */
static int provide_secret(struct job *job, const json_t *mount, const char *path, json_t *env,
                          struct error *err)
{
    const char *id = json_get_text(mount, "id"), *variable = json_get_text(mount, "env");
    const char *encoded = json_get_text(json_object_get(job->recipe, "secrets"), id);
    AUTO_BUFFER struct buffer value = {0};

    if (!encoded || !base64_decode(&value, encoded, strlen(encoded)))
        return fail(err, EINVAL, "the recipe has no secret %s", id);
    if (variable &&
        json_object_set_new(env, variable, json_stringn(value.data ?: "", value.length)))
        return fail(err, EINVAL, "the secret %s is not text, so it cannot be a variable", id);
    return sandbox_write(job, path, (struct bytes){value.data ?: "", value.length}, 0400, err);
}

static int make_mount(struct job *job, const json_t *step, size_t index, json_t *env,
                      struct error *err)
{
    const json_t *mount = json_array_get(json_object_get(step, "mounts"), index);
    AUTO_FREE char *secret = xasprintf(TOOLS_DIRECTORY "/secret-%zu", index);
    AUTO_FREE char *target = NULL;
    AUTO_FREE char *id = NULL;

    if (is_secret(mount))
        TRY(provide_secret(job, mount, secret, env, err));
    else
        TRY(variables_expand(job, step, json_get_text(mount, "id"), &id, err));
    TRY(variables_expand_path(job, step, json_get_text(mount, "target"), &target, err));
    if (!target)
        return 0;

    json_t *variables = json_pack(
        "{s:s,s:s,s:o,s:o,s:s,s:s,s:s,s:s,s:s,s:s++}", "index", DECIMAL((int64_t)index), "type",
        json_get_text(mount, "type"), "target", json_text(target), "id", json_text(id ?: ""),
        "secret", secret, "user", job_user(job), "read_only", tools_flag(mount, "read_only"),
        "size", json_get_text(mount, "size") ?: "", "mode", json_get_text(mount, "mode") ?: "",
        "owner", json_get_text(mount, "uid") ?: "0", ":", json_get_text(mount, "gid") ?: "0");
    if (text_equal(json_get_text(mount, "type"), "bind"))
        return input_run_script(job, step, json_object_get(mount, "input"), "mount.sh", variables,
                                err);
    return tools_run(job, "mount.sh", variables, NULL, err);
}

static int prepare_command(struct job *job, const json_t *step, json_t **words, struct error *err)
{
    const char *program = json_get_text(step, "program");

    if (!program)
        return image_command_words(job, json_object_get(step, "command"), words, err);
    *words = json_pack("[s]", PROGRAM_FILE);
    return sandbox_write(job, PROGRAM_FILE, (struct bytes){program, strlen(program)}, 0755, err);
}

int run_step(struct job *job, const json_t *step, struct error *err)
{
    size_t mount_count = json_array_size(json_object_get(step, "mounts"));
    json_auto_t *env = json_copy(job->arguments);
    json_auto_t *words = NULL;

    json_object_update(env, json_object_get(step, "variables"));
    TRY(prepare_command(job, step, &words, err));
    for (size_t i = 0; i < mount_count; i++)
        TRY(make_mount(job, step, i, env, err));
    TRY(sandbox_run(job,
                    json_pack("{s:O,s:O*,s:O}", "command", words, "user",
                              json_object_get(step, "user"), "env", env),
                    err));
    return mount_count ? tools_run(job, "unmount.sh", json_object(), NULL, err) : 0;
}
