#include "services/api/templates/recipe_steps.h"

#include <string.h>

#include "services/api/templates/recipe_fields.h"

#define MAX_MOUNTS 64

static int check_variables(const struct input *input, const char *name, struct error *err)
{
    AUTO_OWNING_LIST struct list entries = {0};

    return input_environment(input, name, &entries, err);
}

/* Checks an object of strings. Unlike a command's variables, it may have keys such as a.b. */
static int check_texts(const struct input *input, const char *name, const char *forbidden,
                       struct error *err)
{
    struct input texts;
    const char *key, *text;
    json_t *value;

    TRY(input_object(input, name, &texts, err));
    json_object_foreach (texts.object, key, value) {
        if (!*key || strpbrk(key, forbidden))
            return input_refuse(&texts, key, err, "is not a valid name");
        TRY(input_text(&texts, key, FIELD_REQUIRED, MAX_COMMAND_LENGTH, &text, err));
    }
    return 0;
}

static int check_optional_words(const struct input *input, const char *const *names,
                                struct error *err)
{
    for (; *names; names++)
        TRY(recipe_check_word(input, *names, FIELD_OPTIONAL, err));
    return 0;
}

static int check_heredoc(const struct input *input, struct error *err)
{
    const char *text;

    TRY(input_text(input, "text", FIELD_REQUIRED, MAX_COMMAND_LENGTH, &text, err));
    TRY(recipe_check_word(input, "name", FIELD_REQUIRED, err));
    return recipe_check_flag(input, "expand", err);
}

static int check_input(const struct input *parent, int earlier_stages, struct error *err)
{
    struct input input;

    TRY(recipe_check_one_of(parent, "input", TEXTS("context", "stage", "url", "git", "text"), err));
    TRY(input_object(parent, "input", &input, err));
    TRY(check_optional_words(&input, TEXTS("url", "git", "ref", "directory", "checksum"), err));
    TRY(recipe_check_flag(&input, "keep_git", err));
    TRY(recipe_check_flag(&input, "parents", err));
    if (input_get(&input, "exclude") && (input_get(&input, "context") || input_get(&input, "text")))
        return input_refuse(&input, "exclude", err, "is only for stage, url and git");
    if (input_get(&input, "exclude"))
        TRY(recipe_check_words(&input, "exclude", err));
    TRY(recipe_check_stage(&input, earlier_stages, err));
    if (input_get(&input, "stage"))
        return recipe_check_words(&input, "paths", err);
    if (input_get(&input, "text"))
        return check_heredoc(&input, err);
    return input_get(&input, "context") ? recipe_check_context(&input, "context", err) : 0;
}

static int check_mount(const struct input *mount, int earlier_stages, struct error *err)
{
    const char *type = NULL;

    TRY(input_choice(mount, "type", FIELD_REQUIRED, TEXTS("bind", "cache", "tmpfs", "secret"),
                     &type, err));

    bool is_secret = text_equal(type, "secret");
    TRY(recipe_check_word(mount, "target", is_secret ? FIELD_OPTIONAL : FIELD_REQUIRED, err));
    TRY(recipe_check_word(mount, "id", is_secret ? FIELD_REQUIRED : FIELD_OPTIONAL, err));
    TRY(check_optional_words(mount, TEXTS("env", "size", "mode", "uid", "gid"), err));
    TRY(recipe_check_flag(mount, "read_only", err));
    if (!text_equal(type, "bind") && !input_get(mount, "input"))
        return 0;
    if (!text_is_one_of(type, TEXTS("bind", "cache")))
        return input_refuse(mount, "input", err, "is only for bind and cache");
    return check_input(mount, earlier_stages, err);
}

static int check_run(const struct input *step, int earlier_stages, struct error *err)
{
    const char *program = NULL;
    struct input mounts, mount;

    TRY(input_text(step, "program", FIELD_OPTIONAL, MAX_COMMAND_LENGTH, &program, err));
    TRY(recipe_check_command(step, "command", program ? FIELD_OPTIONAL : FIELD_REQUIRED, err));
    if (program && input_get(step, "command"))
        return input_refuse(step, "program", err, "cannot be given with command");
    TRY(input_items(step, "mounts", MAX_MOUNTS, &mounts, err));
    for (int i = 0; i < input_count(&mounts); i++) {
        TRY(input_object(&mounts, DECIMAL(i), &mount, err));
        TRY(check_mount(&mount, earlier_stages, err));
    }
    TRY(recipe_check_flag(step, "offline", err));
    return recipe_check_word(step, "user", FIELD_OPTIONAL, err);
}

static int check_add(const struct input *step, int earlier_stages, struct error *err)
{
    TRY(recipe_check_word(step, "destination", FIELD_REQUIRED, err));
    TRY(check_optional_words(step, TEXTS("owner", "chmod"), err));
    TRY(recipe_check_flag(step, "unpack", err));
    return check_input(step, earlier_stages, err);
}

static int check_copy(const struct input *step, int earlier_stages UNUSED, struct error *err)
{
    int64_t mode;

    TRY(recipe_check_word(step, "source", FIELD_OPTIONAL, err));
    TRY(recipe_check_word(step, "destination", FIELD_REQUIRED, err));
    TRY(recipe_check_word(step, "owner", FIELD_OPTIONAL, err));
    TRY(input_integer(step, "mode", FIELD_OPTIONAL, 0, 07777, &mode, err));
    return recipe_check_context(step, "context", err);
}

static int check_env(const struct input *step, int earlier_stages UNUSED, struct error *err)
{
    return input_get(step, "env") ? check_texts(step, "env", "=", err)
                                  : input_refuse(step, "env", err, "is required");
}

static int check_workdir(const struct input *step, int earlier_stages UNUSED, struct error *err)
{
    return recipe_check_word(step, "path", FIELD_REQUIRED, err);
}

static int check_user(const struct input *step, int earlier_stages UNUSED, struct error *err)
{
    TRY(recipe_check_flag(step, "add", err));
    return recipe_check_word(step, "user", FIELD_REQUIRED, err);
}

static int check_install(const struct input *step, int earlier_stages UNUSED, struct error *err)
{
    const char *manager = NULL;

    TRY(input_choice(step, "manager", FIELD_REQUIRED, TEXTS("apt", "pip", "npm"), &manager, err));
    return recipe_check_words(step, "packages", err);
}

static const struct {
    const char *type;
    int (*check)(const struct input *step, int earlier_stages, struct error *err);
} step_types[] = {
    {"run", check_run},         {"copy", check_copy},       {"add", check_add},
    {"env", check_env},         {"workdir", check_workdir}, {"user", check_user},
    {"install", check_install},
};

static int check_step(const struct input *step, int earlier_stages, struct error *err)
{
    struct input arguments;
    const char *type;

    TRY(input_text(step, "type", FIELD_REQUIRED, MAX_WORD_LENGTH, &type, err));
    TRY(recipe_check_word(step, "label", FIELD_OPTIONAL, err));
    TRY(recipe_check_flag(step, "no_cache", err));
    TRY(check_variables(step, "variables", err));
    TRY(check_texts(step, "assumed", "", err));
    TRY(input_items(step, "arguments", MAX_STEPS, &arguments, err));
    for (int i = 0; i < input_count(&arguments); i++)
        TRY(check_variables(&arguments, DECIMAL(i), err));
    for (size_t i = 0; i < COUNT(step_types); i++)
        if (text_equal(type, step_types[i].type))
            return step_types[i].check(step, earlier_stages, err);
    return input_refuse(step, "type", err, "must be run, copy, add, env, workdir, user or install");
}

int recipe_check_steps(const struct input *stage, int earlier_stages, struct error *err)
{
    struct input steps, step;

    TRY(input_items(stage, "steps", MAX_STEPS, &steps, err));
    for (int i = 0; i < input_count(&steps); i++) {
        TRY(input_object(&steps, DECIMAL(i), &step, err));
        TRY(check_step(&step, earlier_stages, err));
    }
    return 0;
}
