#include "cli/templates/dockerfile.h"

#include <string.h>

#include "cli/client/client.h"
#include "cli/client/text_file.h"
#include "cli/templates/build_context.h"
#include "cli/templates/dockerfile_parser.h"
#include "common/template.h"
#include "common/variables.h"
#include "lib/alloc.h"

#define MAX_LABEL_LENGTH 1000
#define MAX_FLAGS 5

struct translation {
    struct dockerfile_parser parser;
    const struct build_context *context;
    const json_t *build_arguments;
    const char *base;
    json_t *recipe;

    json_t *variables;        /* the values that ARG and ENV have set so far */
    json_t *arguments;        /* those variables that came from ARG */
    json_t *global_arguments; /* the variables from before FROM; NULL until FROM is read */
    json_t *shell, *entrypoint, *command;
};

static void translation_done(struct translation *state)
{
    parser_done(&state->parser);
    json_decref(state->variables);
    json_decref(state->arguments);
    json_decref(state->global_arguments);
    json_decref(state->shell);
    json_decref(state->entrypoint);
    json_decref(state->command);
}

static void replace(json_t **old, json_t *new)
{
    json_decref(*old);
    *old = new;
}

/* Adds a step to the recipe, labelled with the current instruction. Takes `step`. */
static void add_step(struct translation *state, json_t *step)
{
    AUTO_FREE char *label = xstrndup(state->parser.text.data, MAX_LABEL_LENGTH);

    json_object_set_new(step, "label", json_text(label));
    if (json_object_size(state->arguments))
        json_object_set_new(step, "variables", json_copy(state->arguments));
    json_array_append_new(json_object_get(state->recipe, "steps"), step);
}

/* Finds out whether `reference` names a template. Anything else is taken to be an image. */
static int check_is_template(const char *reference, bool *is_template, struct error *err)
{
    AUTO_FREE char *name = xstrndup(reference, strcspn(reference, ":@"));

    *is_template = text_made_of(name, LETTERS DIGITS "._-", SIZE_MAX) && !strchr(reference, '/');
    if (!*is_template || template_built_in(name))
        return 0;

    int result = client_call((struct api_request){"GET", API_PATH("/templates/%s", name)}, err);
    *is_template = result == 0;
    return result == -ENOENT ? 0 : result;
}

int dockerfile_set_base(const char *base, const char *directory, json_t *recipe, struct error *err)
{
    const char *archive = text_after(base, "oci-archive:") ?: text_after(base, "docker-archive:");
    const char *kind = "image";
    struct digest hash;
    bool is_template;

    if (archive) {
        AUTO_FREE char *path =
            archive[0] == '/' ? xstrdup(archive) : xasprintf("%s/%s", directory, archive);

        TRY(build_context_upload_file(path, &hash, err));
        kind = "archive";
        base = hash.text;
    } else {
        TRY(check_is_template(base, &is_template, err));
        if (is_template)
            kind = "template";
    }
    json_object_set_new(recipe, "from",
                        json_pack("{s:o}", kind, json_text(text_after(base, "docker://") ?: base)));
    return 0;
}

static int read_from(struct translation *state, struct error *err)
{
    AUTO_FREE char *word = xstrndup(state->parser.rest, strcspn(state->parser.rest, BLANKS));
    AUTO_FREE char *base = expand_variables(word, state->variables);

    if (state->global_arguments)
        return fail(err, EINVAL, "a template has one stage, and so one FROM");
    state->global_arguments = TAKE(state->variables);
    state->variables = json_object();
    json_object_clear(state->arguments);
    return state->base ? dockerfile_set_base(state->base, ".", state->recipe, err)
                       : dockerfile_set_base(base, state->context->directory, state->recipe, err);
}

static int read_arg(struct translation *state, struct error *err)
{
    AUTO_OWNING_LIST struct list words = {0};

    TRY(parser_split_words(&state->parser, state->parser.rest, false, &words, err));
    for (size_t i = 0; i < words.count; i++) {
        char *default_value = words.items[i];
        const char *name = strsep(&default_value, "=");
        AUTO_FREE char *expanded = expand_variables(default_value, state->variables);
        const char *inherited = json_get_text(state->global_arguments, name);
        const char *value = json_get_text(state->build_arguments, name) ?: expanded ?: inherited;
        bool is_env =
            json_object_get(state->variables, name) && !json_object_get(state->arguments, name);

        if (value && !is_env) {
            json_object_set_new(state->arguments, name, json_text(value));
            json_object_set_new(state->variables, name, json_text(value));
        }
    }
    return 0;
}

/* Reads either a list of NAME=VALUE, or a single NAME VALUE. */
static int read_assignments(const struct dockerfile_parser *parser, json_t *pairs,
                            struct error *err)
{
    size_t name_length = strcspn(parser->rest, BLANKS "=");
    bool is_single = parser->rest[name_length] != '=';
    AUTO_OWNING_LIST struct list words = {0};

    TRY(parser_split_words(parser, parser->rest + (is_single ? name_length : 0), is_single, &words,
                           err));
    if (is_single && words.count == 1) {
        if (json_object_setn_new(pairs, parser->rest, name_length, json_text(words.items[0])) < 0)
            return fail(err, EINVAL, "'%s' must be NAME=VALUE", parser->rest);
        return 0;
    }
    for (size_t i = 0; i < words.count; i++) {
        char *value = words.items[i];
        const char *name = strsep(&value, "=");

        if (!value || !*name)
            return fail(err, EINVAL, "'%s' must be NAME=VALUE", name);
        json_object_set_new(pairs, name, json_text(value));
    }
    return words.count ? 0 : fail(err, EINVAL, "'%s' must be NAME=VALUE", parser->rest);
}

static int read_env(struct translation *state, struct error *err)
{
    json_auto_t *before = json_copy(state->variables);
    json_auto_t *pairs = json_object();
    const char *name;
    json_t *value;

    TRY(read_assignments(&state->parser, pairs, err));
    add_step(state, json_pack("{s:s,s:O}", "type", "env", "env", pairs));
    json_object_foreach (pairs, name, value) {
        AUTO_FREE char *expanded = expand_variables(json_string_value(value), before);

        json_object_set_new(state->variables, name, json_text(expanded));
        json_object_del(state->arguments, name);
    }
    return 0;
}

static int read_single_word(struct translation *state, const char *type, const char *field,
                            struct error *err)
{
    AUTO_OWNING_LIST struct list words = {0};

    TRY(parser_split_words(&state->parser, state->parser.rest, true, &words, err));
    add_step(state, json_pack("{s:s,s:o}", "type", type, field, json_text(words.items[0])));
    return 0;
}

static int read_workdir(struct translation *state, struct error *err)
{
    return read_single_word(state, "workdir", "path", err);
}

static int read_user(struct translation *state, struct error *err)
{
    return read_single_word(state, "user", "user", err);
}

/* Replaces `*command` with the instruction's argv, from either its JSON form or its shell form. */
static int read_command(struct translation *state, json_t **command, struct error *err)
{
    AUTO_BUFFER struct buffer script = {0};

    replace(command, parser_read_array(&state->parser));
    if (*command)
        return 0;
    TRY(parser_read_script(&state->parser, &script, err));
    *command = json_copy(state->shell);
    json_array_append_new(*command, json_text(script.data));
    return 0;
}

/* Cache mounts are accepted and ignored, because they only save time. */
static int read_run(struct translation *state, struct error *err)
{
    json_auto_t *command = NULL;

    /* The text is searched, because --mount may be repeated and `flags` keeps only the last. */
    for (const char *at = state->parser.text.data;
         (at = strstr(at, "--mount")) && at < state->parser.rest; at++) {
        AUTO_FREE char *mount = xstrndup(at, strcspn(at, BLANKS));

        if (!strstr(mount, "type=cache"))
            return fail(err, EINVAL, "%s is not supported; use COPY, or --secret", mount);
    }
    TRY(read_command(state, &command, err));
    add_step(state, json_pack("{s:s,s:O}", "type", "run", "command", command));
    return 0;
}

static int read_cmd(struct translation *state, struct error *err)
{
    return read_command(state, &state->command, err);
}

static int read_entrypoint(struct translation *state, struct error *err)
{
    return read_command(state, &state->entrypoint, err);
}

static int read_healthcheck(struct translation *state, struct error *err)
{
    json_auto_t *command = NULL;

    json_object_del(state->recipe, "ready_command");
    if (strcasecmp(state->parser.rest, "NONE") == 0)
        return 0;
    if (strncasecmp(state->parser.rest, "CMD", strlen("CMD")) != 0)
        return fail(err, EINVAL, "expected CMD and a command, or NONE");
    state->parser.rest = skip_blanks(state->parser.rest + strlen("CMD"));
    TRY(read_command(state, &command, err));
    json_object_set(state->recipe, "ready_command", command);
    return 0;
}

static int read_shell(struct translation *state, struct error *err)
{
    replace(&state->shell, parser_read_array(&state->parser));
    return json_array_size(state->shell)
               ? 0
               : fail(err, EINVAL, "expected an array such as [\"bash\", \"-c\"]");
}

/* Refuses a source that Docker would download or unpack, since copying it would silently differ. */
static int check_source(const struct dockerfile_parser *parser, const char *source,
                        struct error *err)
{
    const char *suffix = strstr(source, ".tar") ?: strstr(source, ".tgz");

    if (text_after(source, "<<"))
        return fail(err, EINVAL, "a here-document is not supported here; use RUN cat > FILE %s",
                    source);
    if (text_equal(parser->keyword, "ADD") &&
        (strstr(source, "://") || text_after(source, "git@") ||
         (suffix && (!suffix[4] || suffix[4] == '.'))))
        return fail(err, EINVAL, "Berth neither fetches nor unpacks %s; use COPY and RUN", source);
    return 0;
}

static int read_copy(struct translation *state, struct error *err)
{
    const char *mode_text = json_get_text(state->parser.flags, "chmod");
    json_auto_t *array = parser_read_array(&state->parser);
    AUTO_OWNING_LIST struct list words = {0};
    AUTO_OWNING_LIST struct list sources = {0};
    AUTO_FREE char *name = NULL;
    struct digest hash;

    if (mode_text && !text_made_of(mode_text, "01234567", 4))
        return fail(err, EINVAL, "--chmod must be octal, such as 755");
    for (size_t i = 0; i < json_array_size(array); i++)
        list_add(&words, xstrdup(json_string_value(json_array_get(array, i))));
    if (!array)
        TRY(parser_split_words(&state->parser, state->parser.rest, false, &words, err));
    if (words.count < 2)
        return fail(err, EINVAL, "expected a source and a destination");
    for (size_t i = 0; i + 1 < words.count; i++) {
        list_add(&sources, expand_variables(words.items[i], state->variables));
        TRY(check_source(&state->parser, sources.items[i], err));
    }
    TRY(build_context_upload(state->context, &sources, &hash, &name, err));
    add_step(state, json_pack("{s:s,s:s,s:o,s:o,s:s,s:o*}", "type", "copy", "context", hash.text,
                              "source", json_text(name ?: "."), "destination",
                              json_text(words.items[words.count - 1]), "owner",
                              json_get_text(state->parser.flags, "chown") ?: "0:0", "mode",
                              mode_text ? json_integer(strtol(mode_text, NULL, 8)) : NULL));
    return 0;
}

/*
 * An instruction without `read` has no effect on a sandbox. `flags` lists the flags that it
 * accepts.
 */
static const struct keyword {
    const char *name;
    int (*read)(struct translation *state, struct error *err);
    const char *flags[MAX_FLAGS + 1];
} keywords[] = {
    {"FROM", read_from, {"platform"}},
    {"ARG", read_arg},
    {"ENV", read_env},
    {"RUN", read_run, {"mount"}},
    {"COPY", read_copy, {"chown", "chmod", "link"}},
    {"ADD", read_copy, {"chown", "chmod", "link"}},
    {"WORKDIR", read_workdir},
    {"USER", read_user},
    {"SHELL", read_shell},
    {"CMD", read_cmd},
    {"ENTRYPOINT", read_entrypoint},
    {"HEALTHCHECK",
     read_healthcheck,
     {"interval", "timeout", "start-period", "start-interval", "retries"}},
    {"EXPOSE"},
    {"LABEL"},
    {"MAINTAINER"},
    {"STOPSIGNAL"},
    {"VOLUME"},
};

static const struct keyword *find_keyword(const char *name)
{
    for (size_t i = 0; i < COUNT(keywords); i++)
        if (text_equal(keywords[i].name, name))
            return &keywords[i];
    return NULL;
}

static int read_instruction(struct translation *state, struct error *err)
{
    const struct keyword *keyword = find_keyword(state->parser.keyword);
    const char *flag;
    json_t *value;

    if (!keyword)
        return fail(err, EINVAL, "there is no such instruction for a template");
    if (!state->global_arguments && keyword->read != read_from && keyword->read != read_arg)
        return fail(err, EINVAL, "FROM must come first");
    if (!*state->parser.rest)
        return fail(err, EINVAL, "the instruction needs an argument");
    json_object_foreach (state->parser.flags, flag, value)
        if (!text_is_one_of(flag, keyword->flags))
            return fail(err, EINVAL, "--%s is not supported", flag);
    return keyword->read ? keyword->read(state, err) : 0;
}

int dockerfile_translate(const char *path, const struct build_context *context,
                         const json_t *arguments, const char *base, json_t *recipe,
                         struct error *err)
{
    AUTO(translation_done) struct translation state = {
        .context = context,
        .build_arguments = arguments,
        .base = base,
        .recipe = recipe,
        .variables = json_object(),
        .arguments = json_object(),
        .shell = json_pack("[s,s]", "/bin/sh", "-c"),
        .entrypoint = json_array(),
    };

    json_object_set_new(recipe, "steps", json_array());
    TRY(parser_open(&state.parser, path, err));
    while (parser_next_instruction(&state.parser))
        if (read_instruction(&state, err) < 0)
            return fail_context(err, "%s, line %zu: %s", path, state.parser.line_number,
                                state.parser.keyword);
    if (!state.global_arguments)
        return fail(err, EINVAL, "%s has no FROM", path);
    json_array_extend(state.entrypoint, state.command);
    if (json_array_size(state.entrypoint))
        json_object_set(recipe, "start_command", state.entrypoint);
    return 0;
}
