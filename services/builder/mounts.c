#include "services/builder/mounts.h"

#include <string.h>

#include "common/path_pattern.h"
#include "lib/alloc.h"
#include "services/builder/inputs.h"
#include "services/builder/sandbox.h"
#include "services/builder/tools.h"
#include "services/builder/variables.h"

struct mount {
    size_t index; /* in the step */
    const json_t *fields;
    char *target; /* expanded; NULL for a secret that is only a variable */
};

static bool is_secret(const json_t *mount)
{
    return text_equal(json_get_text(mount, "type"), "secret");
}

bool mounts_have_secret(const json_t *step)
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

/* Returns a new object with the variables that mount.sh takes, except `id` and `secret`. */
static json_t *script_variables(const struct job *job, const struct mount *mount)
{
    const json_t *fields = mount->fields, *input = json_object_get(fields, "input");
    AUTO_FREE char *content = input ? json_serialize(input) : NULL;
    json_t *owner = json_sprintf("%s:%s", json_get_text(fields, "uid") ?: "0",
                                 json_get_text(fields, "gid") ?: "0");
    json_t *variables =
        json_pack("{s:s,s:o,s:s,s:o,s:s,s:s}", "index", DECIMAL((int64_t)mount->index), "target",
                  json_text(mount->target), "user", job_user(job), "owner", owner, "read_only",
                  tools_flag(fields, "read_only"), "content", content ?: "");

    for (const char *const *name = TEXTS("type", "size", "mode"); *name; name++)
        json_object_set_new(variables, *name, json_string(json_get_text(fields, *name) ?: ""));
    return variables;
}

static int make_mount(struct job *job, const json_t *step, const struct mount *mount, json_t *env,
                      struct error *err)
{
    const json_t *input = json_object_get(mount->fields, "input");
    AUTO_FREE char *secret = xasprintf(TOOLS_DIRECTORY "/secret-%zu", mount->index);
    AUTO_FREE char *id = NULL;

    if (is_secret(mount->fields))
        TRY(provide_secret(job, mount->fields, secret, env, err));
    else
        TRY(variables_expand(job, step, json_get_text(mount->fields, "id"), &id, err));
    if (!mount->target)
        return 0;

    json_t *variables = script_variables(job, mount);
    json_object_update_new(variables,
                           json_pack("{s:o,s:s}", "id", json_text(id ?: ""), "secret", secret));
    return json_is_object(input) ? input_run_script(job, step, input, "mount.sh", variables, err)
                                 : tools_run(job, "mount.sh", variables, NULL, err);
}

/* A directory comes before what is in it, so that its mount hides no other. */
static int compare_targets(const void *left, const void *right)
{
    const struct mount *a = *(struct mount *const *)left, *b = *(struct mount *const *)right;
    AUTO_FREE char *a_path = path_normalize(a->target ?: "");
    AUTO_FREE char *b_path = path_normalize(b->target ?: "");

    return strcmp(a_path, b_path) ?: (int)a->index - (int)b->index;
}

static void free_mounts(struct list *mounts)
{
    for (size_t i = 0; i < mounts->count; i++)
        free(((struct mount *)mounts->items[i])->target);
    list_done_owning(mounts);
}

int mounts_make(struct job *job, const json_t *step, json_t *env, struct error *err)
{
    AUTO(free_mounts) struct list mounts = {0};
    const json_t *fields;
    size_t i;

    json_array_foreach (json_object_get(step, "mounts"), i, fields) {
        struct mount *mount = NEW(struct mount);

        *mount = (struct mount){i, fields};
        list_add(&mounts, mount);
        TRY(variables_expand_path(job, step, json_get_text(fields, "target"), &mount->target, err));
    }
    if (mounts.count)
        qsort(mounts.items, mounts.count, sizeof(*mounts.items), compare_targets);
    for (i = 0; i < mounts.count; i++)
        TRY(make_mount(job, step, mounts.items[i], env, err));
    return 0;
}

int mounts_remove(struct job *job, const json_t *step, struct error *err)
{
    if (json_array_size(json_object_get(step, "mounts")) == 0)
        return 0;
    return tools_run(job, "unmount.sh", json_object(), NULL, err);
}
