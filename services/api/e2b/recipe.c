#include "services/api/e2b/recipe.h"

#include <string.h>

#include "lib/alloc.h"
#include "services/api/e2b/network.h"
#include "services/api/templates/build_recipe.h"

#define DEFAULT_IMAGE "e2bdev/base"
#define DEFAULT_IMAGE_TEMPLATE "base"
#define MAX_ARGUMENTS 2048
#define MAX_LABEL_LENGTH 1000

/* E2B runs commands in a bash login shell. An image without bash gets sh. */
static json_t *command_of(const char *text)
{
    return json_pack("[s,s,s,s]", "/bin/sh", "-c",
                     "[ -x /bin/bash ] && exec /bin/bash -l -c \"$0\"; exec /bin/sh -l -c \"$0\"",
                     text);
}

/* Returns NULL if the argument is absent or empty. */
static const char *argument(const json_t *arguments, size_t index)
{
    const char *text = json_string_value(json_array_get(arguments, index));

    return text && *text ? text : NULL;
}

static json_t *run_step(const json_t *arguments)
{
    return json_pack("{s:s,s:o,s:s*}", "type", "run", "command", command_of(argument(arguments, 0)),
                     "user", argument(arguments, 1));
}

/*
 * The uploaded archive contains only what the pattern matched, so copy the directory above the
 * pattern's first wildcard.
 */
static json_t *copy_step(const json_t *arguments)
{
    const char *pattern = argument(arguments, 0), *mode = argument(arguments, 3);
    size_t length = strcspn(pattern, "*?[{");

    while (pattern[length] && length > 0 && pattern[length] != '/')
        length--;
    return json_pack("{s:s,s:s%,s:s*,s:s*,s:o*}", "type", "copy", "source", length ? pattern : ".",
                     length ?: 1, "destination", argument(arguments, 1), "owner",
                     argument(arguments, 2), "mode",
                     mode ? json_integer(strtol(mode, NULL, 8)) : NULL);
}

static json_t *env_step(const json_t *arguments)
{
    json_t *env = json_object();

    for (size_t i = 0; i < json_array_size(arguments); i += 2)
        json_object_set_new(env, argument(arguments, i) ?: "",
                            json_string(argument(arguments, i + 1) ?: ""));
    return json_pack("{s:s,s:o}", "type", "env", "env", env);
}

static json_t *workdir_step(const json_t *arguments)
{
    return json_pack("{s:s,s:s}", "type", "workdir", "path", argument(arguments, 0));
}

static json_t *user_step(const json_t *arguments)
{
    return json_pack("{s:s,s:s,s:b}", "type", "user", "user", argument(arguments, 0), "add", true);
}

static const struct {
    const char *type;
    json_t *(*translate)(const json_t *arguments);
} step_types[] = {
    {"RUN", run_step},         {"COPY", copy_step}, {"ENV", env_step},
    {"WORKDIR", workdir_step}, {"USER", user_step},
};

static int read_step(const struct input *given, json_t *steps, struct error *err)
{
    const char *type, *hash = NULL, *text;
    struct input arguments;
    bool force = false;

    TRY(input_text(given, "type", FIELD_REQUIRED, MAX_PATH_LENGTH, &type, err));
    TRY(input_text(given, "filesHash", FIELD_OPTIONAL, MAX_PATH_LENGTH, &hash, err));
    TRY(input_boolean(given, "force", &force, err));
    TRY(input_items(given, "args", MAX_ARGUMENTS, &arguments, err));
    for (int i = 0; i < input_count(&arguments); i++)
        TRY(input_text(&arguments, DECIMAL(i), FIELD_REQUIRED, MAX_COMMAND_LENGTH, &text, err));

    const json_t *words = input_get(given, "args");
    if (!argument(words, 0))
        return input_refuse(given, "args", err, "must not be empty");
    for (size_t i = 0; i < COUNT(step_types); i++) {
        if (strcasecmp(type, step_types[i].type) != 0)
            continue;

        AUTO_FREE char *label =
            xasprintf("%s %.*s", step_types[i].type, MAX_LABEL_LENGTH, argument(words, 0));
        json_t *step = step_types[i].translate(words);
        json_object_update_new(step, json_pack("{s:o,s:b,s:s*}", "label", json_text(label),
                                               "no_cache", force, "context", hash));
        return json_array_append_new(steps, step);
    }
    return input_refuse(given, "type", err, "must be RUN, COPY, ENV, WORKDIR or USER");
}

static int read_login(const struct input *body, json_t *from, struct error *err)
{
    const char *type = "registry";
    struct input registry;

    TRY(input_object(body, "fromImageRegistry", &registry, err));
    TRY(input_text(&registry, "type", FIELD_OPTIONAL, MAX_PATH_LENGTH, &type, err));
    if (text_equal(type, "gcp"))
        return json_object_update_new(from,
                                      json_pack("{s:s,s:O*}", "username", "_json_key", "password",
                                                input_get(&registry, "serviceAccountJson")));
    if (!text_equal(type, "registry"))
        return refuse(body->request, err, NOT_SUPPORTED,
                      "fromImageRegistry: %s is not supported; give a user name and password",
                      type);
    return json_object_update_new(from, json_pack("{s:O*,s:O*}", "username",
                                                  input_get(&registry, "username"), "password",
                                                  input_get(&registry, "password")));
}

static int read_base(const struct input *body, json_t *from, struct error *err)
{
    const char *template = NULL, *image = DEFAULT_IMAGE;

    TRY(input_text(body, "fromTemplate", FIELD_OPTIONAL, MAX_PATH_LENGTH, &template, err));
    TRY(input_text(body, "fromImage", FIELD_OPTIONAL, MAX_PATH_LENGTH, &image, err));
    if (template || text_equal(image, DEFAULT_IMAGE) || text_equal(image, DEFAULT_IMAGE ":latest"))
        return json_object_set_new(from, "template",
                                   json_string(template ?: DEFAULT_IMAGE_TEMPLATE));
    json_object_update_new(from, json_pack("{s:s,s:b}", "image", image, "add_user", true));
    return read_login(body, from, err);
}

static int read_command(const struct input *body, const char *name, json_t *recipe,
                        const char *field, struct error *err)
{
    const char *text = "";

    TRY(input_text(body, name, FIELD_OPTIONAL, MAX_COMMAND_LENGTH, &text, err));
    return *text ? json_object_set_new(recipe, field, command_of(text)) : 0;
}

int e2b_recipe_read(const struct input *body, json_t *recipe, struct error *err)
{
    AUTO_NETWORK struct e2b_network network = {0};
    json_t *from = json_object(), *steps = json_array();
    struct input given, step;
    bool force = false;

    json_object_update_new(recipe, json_pack("{s:o,s:o}", "from", from, "steps", steps));
    TRY(read_base(body, from, err));
    TRY(input_items(body, "steps", MAX_STEPS, &given, err));
    for (int i = 0; i < input_count(&given); i++) {
        TRY(input_object(&given, DECIMAL(i), &step, err));
        TRY(read_step(&step, steps, err));
    }
    TRY(read_command(body, "startCmd", recipe, "start_command", err));
    TRY(read_command(body, "readyCmd", recipe, "ready_command", err));
    TRY(input_boolean(body, "force", &force, err));
    /* The build gets the network policy of an E2B sandbox with default settings. */
    TRY(e2b_network_read(&(struct input){body->request}, &network, err));
    return json_object_update_new(
        recipe, json_pack("{s:b,s:O}", "no_cache", force, "network_policy", network.policy));
}
