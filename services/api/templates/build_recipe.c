#include "services/api/templates/build_recipe.h"

#include <string.h>

#include "common/shape.h"
#include "lib/alloc.h"
#include "services/api/network/policy.h"
#include "services/api/templates/build_contexts.h"
#include "services/api/templates/releases.h"

#define MAX_WORDS 1024
#define MAX_WORD_LENGTH 4096
#define MAX_PASSWORD_LENGTH 16384
#define IMAGE_CHARACTERS LETTERS DIGITS "._-/:@+"

static int check_word(const struct input *input, const char *name, enum presence presence,
                      struct error *err)
{
    const char *text = NULL;

    TRY(input_text(input, name, presence, MAX_WORD_LENGTH, &text, err));
    return text && !*text ? input_refuse(input, name, err, "must not be empty") : 0;
}

static int check_flag(const struct input *input, const char *name, struct error *err)
{
    return input_boolean(input, name, &(bool){false}, err);
}

static int check_variables(const struct input *input, const char *name, struct error *err)
{
    AUTO_OWNING_LIST struct list entries = {0};

    return input_environment(input, name, &entries, err);
}

static int check_words(const struct input *input, const char *name, struct error *err)
{
    struct input words;
    const char *word;

    TRY(input_items(input, name, MAX_WORDS, &words, err));
    for (int i = 0; i < input_count(&words); i++)
        TRY(input_text(&words, DECIMAL(i), FIELD_REQUIRED, MAX_COMMAND_LENGTH, &word, err));
    return input_count(&words) ? check_word(&words, "0", FIELD_REQUIRED, err)
                               : input_refuse(input, name, err, "must not be empty");
}

/* A command is a string for the shell, or an array with a program and its arguments. */
static int check_command(const struct input *input, const char *name, enum presence presence,
                         struct error *err)
{
    const char *text;

    return json_is_array(input_get(input, name))
               ? check_words(input, name, err)
               : input_text(input, name, presence, MAX_COMMAND_LENGTH, &text, err);
}

static int check_context(const struct input *input, const char *name, struct error *err)
{
    const char *hash;
    bool found;

    TRY(input_text(input, name, FIELD_REQUIRED, MAX_WORD_LENGTH, &hash, err));
    TRY(context_exists(input->request, hash, &found, err));
    return found ? 0
                 : input_refuse(input, name, err,
                                "names no context; PUT /v1/build-contexts/HASH first");
}

static int check_run(const struct input *step, struct error *err)
{
    TRY(check_command(step, "command", FIELD_REQUIRED, err));
    return check_word(step, "user", FIELD_OPTIONAL, err);
}

static int check_copy(const struct input *step, struct error *err)
{
    int64_t mode;

    TRY(check_word(step, "source", FIELD_OPTIONAL, err));
    TRY(check_word(step, "destination", FIELD_REQUIRED, err));
    TRY(check_word(step, "owner", FIELD_OPTIONAL, err));
    TRY(input_integer(step, "mode", FIELD_OPTIONAL, 0, 07777, &mode, err));
    return check_context(step, "context", err);
}

static int check_env(const struct input *step, struct error *err)
{
    return input_get(step, "env") ? check_variables(step, "env", err)
                                  : input_refuse(step, "env", err, "is required");
}

static int check_workdir(const struct input *step, struct error *err)
{
    return check_word(step, "path", FIELD_REQUIRED, err);
}

static int check_user(const struct input *step, struct error *err)
{
    TRY(check_flag(step, "add", err));
    return check_word(step, "user", FIELD_REQUIRED, err);
}

static int check_install(const struct input *step, struct error *err)
{
    const char *manager = NULL;

    TRY(input_choice(step, "manager", FIELD_REQUIRED, TEXTS("apt", "pip", "npm"), &manager, err));
    return check_words(step, "packages", err);
}

static const struct {
    const char *type;
    int (*check)(const struct input *step, struct error *err);
} step_types[] = {
    {"run", check_run},         {"copy", check_copy}, {"env", check_env},
    {"workdir", check_workdir}, {"user", check_user}, {"install", check_install},
};

static int check_step(const struct input *step, struct error *err)
{
    const char *type;

    TRY(input_text(step, "type", FIELD_REQUIRED, MAX_WORD_LENGTH, &type, err));
    TRY(check_word(step, "label", FIELD_OPTIONAL, err));
    TRY(check_flag(step, "no_cache", err));
    TRY(check_variables(step, "variables", err));
    for (size_t i = 0; i < COUNT(step_types); i++)
        if (text_equal(type, step_types[i].type))
            return step_types[i].check(step, err);
    return input_refuse(step, "type", err, "must be run, copy, env, workdir, user or install");
}

static int check_base(const struct input *recipe, struct error *err)
{
    const char *image = NULL, *password;
    struct input from;

    TRY(input_object(recipe, "from", &from, err));
    int base_count = 0;
    for (const char *const *name = TEXTS("template", "image", "archive"); *name; name++)
        base_count += input_get(&from, *name) != NULL;
    if (base_count != 1)
        return input_refuse(recipe, "from", err, "must have one of template, image and archive");
    TRY(check_word(&from, "template", FIELD_OPTIONAL, err));
    TRY(input_text(&from, "image", FIELD_OPTIONAL, MAX_WORD_LENGTH, &image, err));
    if (image && !text_made_of(image, IMAGE_CHARACTERS, MAX_WORD_LENGTH))
        return input_refuse(&from, "image", err, "must be such as registry.example.com/app:1.0");
    TRY(check_word(&from, "username",
                   input_get(&from, "password") ? FIELD_REQUIRED : FIELD_OPTIONAL, err));
    TRY(input_text(&from, "password", FIELD_OPTIONAL, MAX_PASSWORD_LENGTH, &password, err));
    TRY(check_flag(&from, "insecure", err));
    TRY(check_flag(&from, "add_user", err));
    return input_get(&from, "archive") ? check_context(&from, "archive", err) : 0;
}

int recipe_check_tags_and_resources(const struct input *recipe, struct error *err)
{
    struct input resources;
    int64_t number;

    TRY(template_check_tags(recipe, "tags", err));
    TRY(input_object(recipe, "resources", &resources, err));
    TRY(input_integer(&resources, "vcpu", FIELD_OPTIONAL, 1, MAX_VCPUS, &number, err));
    TRY(input_integer(&resources, "memory_mib", FIELD_OPTIONAL, MIN_MEMORY_MIB, MAX_MEMORY_MIB,
                      &number, err));
    return input_integer(&resources, "disk_mib", FIELD_OPTIONAL, 1, MAX_DISK_MIB, &number, err);
}

int recipe_check(const struct input *recipe, struct error *err)
{
    struct input steps, step;

    TRY(recipe_check_tags_and_resources(recipe, err));
    TRY(check_base(recipe, err));
    TRY(input_items(recipe, "steps", MAX_STEPS, &steps, err));
    for (int i = 0; i < input_count(&steps); i++) {
        TRY(input_object(&steps, DECIMAL(i), &step, err));
        TRY(check_step(&step, err));
    }
    TRY(check_command(recipe, "start_command", FIELD_OPTIONAL, err));
    TRY(check_command(recipe, "ready_command", FIELD_OPTIONAL, err));
    TRY(check_word(recipe, "description", FIELD_OPTIONAL, err));
    TRY(check_flag(recipe, "systemd", err));
    TRY(check_flag(recipe, "no_cache", err));
    return input_network_policy(recipe, "network_policy", err);
}
