#include "cli/templates/dockerfile/run.h"

#include <ctype.h>
#include <string.h>

#include "common/dockerfile_words.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_OPTIONS 8

static const char *const aliases[][2] = {
    {"src", "source"},  {"dst", "target"},   {"destination", "target"},
    {"readonly", "ro"}, {"readwrite", "rw"},
};

json_t *run_mount_options(const char *flag)
{
    AUTO_FREE char *copy = xstrdup(flag);
    json_t *options = json_object();

    for (char *rest = copy, *value; (value = strsep(&rest, ","));) {
        const char *name = change_case(strsep(&value, "="), tolower);

        for (size_t i = 0; i < COUNT(aliases); i++)
            if (text_equal(name, aliases[i][0]))
                name = aliases[i][1];
        json_object_set_new(options, name, json_text(value ?: "true"));
    }
    return options;
}

/* Gives NULL if the option is absent. */
static int expand_option(struct stage *stage, const json_t *options, const char *name, char **value,
                         struct error *err)
{
    const char *word = json_get_text(options, name);

    return word ? stage_expand_now(stage, word, value, err) : 0;
}

/* Leaves `*flag` as it is if the option is absent. */
static int read_boolean(struct stage *stage, const json_t *options, const char *name, bool *flag,
                        struct error *err)
{
    AUTO_FREE char *value = NULL;

    TRY(expand_option(stage, options, name, &value, err));
    if (!value)
        return 0;
    *flag = text_is_one_of_ignoring_case(value, TEXTS("true", "t", "1"));
    if (!*flag && !text_is_one_of_ignoring_case(value, TEXTS("false", "f", "0")))
        return fail(err, EINVAL, "%s must be true or false", name);
    return 0;
}

/* Copies an option to the mount, if it is there and is made of these characters. */
static int copy_option(struct stage *stage, const json_t *options, const char *name,
                       const char *alphabet, json_t *mount, struct error *err)
{
    AUTO_FREE char *value = NULL;

    TRY(expand_option(stage, options, name, &value, err));
    if (value && !text_made_of(value, alphabet, 16))
        return fail(err, EINVAL, "'%s' is not a valid %s", value, name);
    if (value)
        json_object_set_new(mount, name, json_string(value));
    return 0;
}

/* Returns the index in the recipe of the stage that the mount reads, or NULL if it reads none. */
static json_t *source_stage(const struct stage *stage, const json_t *options)
{
    return json_object_get(stage->sources, json_get_text(options, "from") ?: "");
}

static int read_input(struct stage *stage, const json_t *options, json_t *mount, struct error *err)
{
    json_t *index = source_stage(stage, options);
    const char *word = json_get_text(options, "source") ?: "/";
    AUTO_OWNING_LIST struct list patterns = {0};
    AUTO_FREE char *source = NULL;
    struct digest hash;

    if (index) {
        json_object_set_new(mount, "input",
                            json_pack("{s:O,s:[s]}", "stage", index, "paths", word));
        return stage_check_word(stage, word, NULL, err);
    }
    TRY(stage_expand_now(stage, word, &source, err));
    list_add(&patterns, xstrdup(source));
    TRY(build_context_upload(stage->translation->options->context,
                             &(struct file_selection){&patterns}, &hash, err));
    if (!*hash.text)
        return fail(err, EINVAL, "there is no %s", source);
    json_object_set_new(mount, "input", json_pack("{s:s}", "context", hash.text));
    return 0;
}

static int read_cache(struct stage *stage, const json_t *options, json_t *mount, struct error *err)
{
    const char *id = json_get_text(options, "id");
    AUTO_FREE char *sharing = NULL;

    if (source_stage(stage, options))
        TRY(read_input(stage, options, mount, err));
    else if (json_object_get(options, "source"))
        return fail(err, EINVAL, "a cache's source is a path in a stage, so it needs from");
    TRY(expand_option(stage, options, "sharing", &sharing, err));
    if (sharing && !text_is_one_of_ignoring_case(sharing, TEXTS("shared", "private", "locked")))
        return fail(err, EINVAL, "sharing must be shared, private or locked");
    if (id && *id)
        json_object_set_new(mount, "id", json_string(id));
    return stage_check_word(stage, id ?: "", NULL, err);
}

static int read_tmpfs(struct stage *stage, const json_t *options, json_t *mount, struct error *err)
{
    return copy_option(stage, options, "size", DIGITS "kKmMgGiIbB", mount, err);
}

/* Empties `mount` if the secret is optional and was not given. */
static int read_secret(struct stage *stage, const json_t *options, json_t *mount, struct error *err)
{
    const char *target = json_get_text(options, "target");
    const char *word = json_get_text(options, "id") ?: json_get_text(options, "source");
    AUTO_FREE char *id = NULL;
    AUTO_FREE char *variable = NULL;
    bool required = false;

    if (!word && !target)
        return fail(err, EINVAL, "a secret needs an id or a target");
    TRY(stage_expand_now(stage, word ?: basename(target), &id, err));
    TRY(expand_option(stage, options, "env", &variable, err));
    TRY(read_boolean(stage, options, "required", &required, err));

    json_t *secret = json_object_get(stage->translation->options->secrets, id);
    if (!secret) {
        if (required)
            return fail(err, EINVAL, "give the secret with --build-secret id=%s,src=FILE", id);
        stage_note(stage, "the secret %s is not mounted, as no --build-secret gives it", id);
        json_object_clear(mount);
        return 0;
    }
    json_object_set(stage->translation->used_secrets, id, secret);
    json_object_update_new(mount, json_pack("{s:s,s:s*}", "id", id, "env", variable));
    if (!target && !variable) {
        AUTO_FREE char *name = word_quote(basename(id), stage->translation->file.escape);

        json_object_set_new(mount, "target", json_sprintf("/run/secrets/%s", name));
    }
    return 0;
}

static int read_ssh(struct stage *stage, const json_t *options, json_t *mount, struct error *err)
{
    bool required = false;

    TRY(read_boolean(stage, options, "required", &required, err));
    if (required)
        return fail(err, EINVAL, "a build has no SSH agent; use HTTPS, with --secret");
    stage_note(stage, "no SSH agent is mounted, as a build has none");
    json_object_clear(mount);
    return 0;
}

/* Every type also takes the options type, target, ro and rw. */
static const struct mount_type {
    const char *name;
    int (*read)(struct stage *stage, const json_t *options, json_t *mount, struct error *err);
    bool needs_target, is_writable;
    const char *options[MAX_OPTIONS + 1];
} mount_types[] = {
    {"bind", read_input, true, false, {"from", "source"}},
    {"cache", read_cache, true, true, {"id", "sharing", "from", "source", "mode", "uid", "gid"}},
    {"tmpfs", read_tmpfs, true, true, {"size"}},
    {"secret",
     read_secret,
     false,
     false,
     {"id", "source", "env", "required", "mode", "uid", "gid"}},
    {"ssh", read_ssh, false, false, {"id", "required", "mode", "uid", "gid"}},
};

static int read_common_options(struct stage *stage, const struct mount_type *type, json_t *options,
                               json_t *mount, struct error *err)
{
    const char *target = json_get_text(options, "target"), *name;
    bool is_writable = type->is_writable;
    json_t *value;

    json_object_foreach (options, name, value)
        if (!text_is_one_of(name, TEXTS("type", "target", "ro", "rw")) &&
            !text_is_one_of(name, type->options))
            return fail(err, EINVAL, "a %s mount has no option '%s'", type->name, name);
    if (target ? !target[strspn(target, "/")] : type->needs_target)
        return fail(err, EINVAL, "it needs a target other than /");
    TRY(stage_check_word(stage, target ?: "", NULL, err));
    TRY(read_boolean(stage, options, "rw", &is_writable, err));

    bool is_read_only = !is_writable;
    TRY(read_boolean(stage, options, "ro", &is_read_only, err));
    json_object_update_new(mount, json_pack("{s:s,s:s*,s:b}", "type", type->name, "target", target,
                                            "read_only", is_read_only));
    TRY(copy_option(stage, options, "mode", "01234567", mount, err));
    TRY(copy_option(stage, options, "uid", DIGITS, mount, err));
    return copy_option(stage, options, "gid", DIGITS, mount, err);
}

static int read_mount(struct stage *stage, const char *flag, json_t *mounts, struct error *err)
{
    json_auto_t *options = run_mount_options(flag);
    json_auto_t *mount = json_object();
    const struct mount_type *type = mount_types;
    AUTO_FREE char *name = NULL;

    TRY(expand_option(stage, options, "type", &name, err));
    while (name && strcasecmp(name, type->name) != 0)
        if (++type == mount_types + COUNT(mount_types))
            return fail(err, EINVAL, "the type must be bind, cache, tmpfs, secret or ssh");
    TRY(read_common_options(stage, type, options, mount, err));
    TRY(type->read(stage, options, mount, err));
    if (json_object_size(mount))
        json_array_append(mounts, mount);
    return 0;
}

/* If the command is only <<NAME, the here-document is the script, or after #! a program. */
static void set_command(const struct stage *stage, json_t *step)
{
    const char *line = instruction_word(stage->instruction, 0);
    const char *text = json_get_text(instruction_heredoc(stage->instruction, line), "text");
    AUTO_BUFFER struct buffer script = {0};
    const json_t *heredoc;
    size_t i;

    if (text_after(text, "#!")) {
        json_object_set_new(step, "program", json_string(text));
        return;
    }
    buffer_printf(&script, "%s", line);
    json_array_foreach (stage->instruction->heredocs, i, heredoc)
        buffer_printf(&script, "%s", json_get_text(heredoc, "script"));
    json_object_set_new(step, "command", stage_command(stage, text ?: script.data));
}

bool run_is_proxy_argument(const char *name)
{
    return text_is_one_of_ignoring_case(
        name, TEXTS("http_proxy", "https_proxy", "ftp_proxy", "no_proxy", "all_proxy"));
}

/* Programs differ in the case that they expect, so each proxy variable is set in both. */
static void set_proxy_variables(const struct stage *stage, json_t *step)
{
    json_auto_t *variables = json_object();
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)stage->translation->options->arguments, name, value) {
        AUTO_FREE char *copy = xstrdup(name);

        if (!run_is_proxy_argument(name))
            continue;
        json_object_set(variables, change_case(copy, tolower), value);
        json_object_set(variables, change_case(copy, toupper), value);
    }
    if (json_object_size(variables))
        json_object_set(step, "variables", variables);
}

int run_translate(struct stage *stage, struct error *err)
{
    const struct instruction *instruction = stage->instruction;
    const char *network = instruction_flag(instruction, "network") ?: "default";
    const char *security = instruction_flag(instruction, "security") ?: "sandbox";
    json_auto_t *step = json_pack("{s:s}", "type", "run");
    json_auto_t *mounts = json_array();
    const json_t *flag;
    size_t i;

    if (!text_is_one_of(network, TEXTS("default", "none", "host")))
        return fail(err, EINVAL, "--network must be default, none or host");
    if (!text_is_one_of(security, TEXTS("sandbox", "insecure")))
        return fail(err, EINVAL, "--security must be sandbox or insecure");
    if (instruction_flag(instruction, "device"))
        return fail(err, EINVAL, "--device is not supported, as a sandbox has no host devices");
    if (text_equal(network, "host"))
        stage_note(stage, "the step gets the build's network, and not the host's");
    if (text_equal(network, "none"))
        json_object_set_new(step, "offline", json_true());
    json_array_foreach (json_object_get(instruction->flags, "mount"), i, flag)
        if (read_mount(stage, json_string_value(flag), mounts, err) < 0)
            return fail_context(err, "--mount=%s", json_string_value(flag));
    if (json_array_size(mounts))
        json_object_set(step, "mounts", mounts);
    set_command(stage, step);
    set_proxy_variables(stage, step);
    stage_add_step(stage, TAKE(step));
    return 0;
}
