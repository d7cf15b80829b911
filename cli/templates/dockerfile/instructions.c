#include "cli/templates/dockerfile/instructions.h"

#include <ctype.h>
#include <string.h>

#include "cli/templates/dockerfile/copy.h"
#include "cli/templates/dockerfile/run.h"
#include "common/dockerfile_words.h"
#include "lib/alloc.h"
#include "lib/regular_expression.h"
#include "lib/text.h"

static void replace(json_t **old, json_t *new)
{
    json_decref(*old);
    *old = new;
}

/* `word` is the default, or NULL. */
static int declare_argument(struct stage *stage, const char *name, const char *word,
                            struct error *err)
{
    const struct translation *translation = stage->translation;
    const char *inherited = word ? NULL : json_get_text(translation->global_arguments, name);
    const char *given = json_get_text(translation->options->arguments, name) ?: inherited;
    AUTO_FREE char *quoted = given ? word_quote(given, translation->file.escape) : NULL;
    AUTO_FREE char *value = NULL;

    if (!text_made_of(name, LETTERS DIGITS "_", SIZE_MAX) || strchr(DIGITS, *name)) {
        stage_note(stage, "%s is not set, as it is not a name that a shell can use", name);
        return 0;
    }
    if (!given && !word) {
        if (!json_object_get(stage->variables, name))
            json_object_set_new(stage->variables, name, json_null());
        return 0;
    }
    TRY(stage_check_word(stage, quoted ?: word, &value, err));
    json_object_set_new(stage->variables, name, json_text(value));
    json_array_append_new(stage->arguments, json_pack("{s:o}", name, json_text(quoted ?: word)));
    return 0;
}

static int translate_arg(struct stage *stage, struct error *err)
{
    for (size_t i = 0; instruction_word(stage->instruction, i); i++) {
        AUTO_FREE char *declaration = xstrdup(instruction_word(stage->instruction, i));
        char *word = declaration;
        const char *name = strsep(&word, "=");

        /* An image's trigger is not among the file's own instructions. */
        json_object_set_new(stage->translation->used_arguments, name, json_true());
        TRY(declare_argument(stage, name, word, err));
    }
    return 0;
}

/* Each value sees the variables as they were before the instruction. */
static int translate_env(struct stage *stage, struct error *err)
{
    json_auto_t *words = json_object();
    json_auto_t *values = json_object();

    for (size_t i = 0; instruction_word(stage->instruction, i); i += 2) {
        const char *word = instruction_word(stage->instruction, i + 1);
        AUTO_FREE char *name = NULL;
        AUTO_FREE char *value = NULL;

        TRY(stage_expand_now(stage, instruction_word(stage->instruction, i), &name, err));
        TRY(stage_check_word(stage, word, &value, err));
        if (!*name || strchr(name, '='))
            return fail(err, EINVAL, "'%s' is not a valid name", name);
        json_object_set_new(words, name, json_text(word));
        json_object_set_new(values, name, json_text(value));
    }
    json_object_update(stage->variables, values);
    stage_add_step(stage, json_pack("{s:s,s:O}", "type", "env", "env", words));
    return 0;
}

static int add_step_with_word(struct stage *stage, const char *type, const char *field,
                              struct error *err)
{
    const char *word = instruction_word(stage->instruction, 0);

    TRY(stage_check_word(stage, word, NULL, err));
    stage_add_step(stage, json_pack("{s:s,s:s}", "type", type, field, word));
    return 0;
}

static int translate_workdir(struct stage *stage, struct error *err)
{
    return add_step_with_word(stage, "workdir", "path", err);
}

static int translate_user(struct stage *stage, struct error *err)
{
    return add_step_with_word(stage, "user", "user", err);
}

static json_t *current_command(const struct stage *stage)
{
    return stage_command(stage, instruction_word(stage->instruction, 0));
}

static int translate_shell(struct stage *stage, struct error *err UNUSED)
{
    replace(&stage->shell, current_command(stage));
    return 0;
}

static int translate_cmd(struct stage *stage, struct error *err UNUSED)
{
    replace(&stage->command, current_command(stage));
    stage->sets_command = true;
    return 0;
}

static int translate_entrypoint(struct stage *stage, struct error *err UNUSED)
{
    const char *program = instruction_word(stage->instruction, 0);

    /* Like [], [""] means none. */
    replace(&stage->entrypoint, program && *program ? current_command(stage) : json_array());
    if (!stage->sets_command)
        replace(&stage->command, NULL);
    return 0;
}

static int translate_healthcheck(struct stage *stage, struct error *err)
{
    const char *name;
    json_t *values;

    json_object_foreach (stage->instruction->flags, name, values) {
        const char *value = json_string_value(json_array_get(values, 0));
        bool is_count = text_equal(name, "retries");

        if (!text_matches(value, is_count ? "^[0-9]*$" : "^(0|([0-9.]+(ns|us|ms|s|m|h))*)$"))
            return fail(err, EINVAL, "--%s must be such as %s", name, is_count ? "3" : "30s");
    }
    if (json_object_size(stage->instruction->flags))
        stage_note(stage, "its flags have no effect, as it only tells when the template is ready");
    replace(&stage->healthcheck, current_command(stage));
    return 0;
}

static int note_no_effect(struct stage *stage, struct error *err UNUSED)
{
    stage_note(stage, "it has no effect on a sandbox");
    return 0;
}

static bool is_port(const char *word)
{
    const char *number = text_after(strrchr(word, ':'), ":") ?: word;
    long first = strtol(number, NULL, 10),
         last = strtol(text_after(strchr(number, '-'), "-") ?: number, NULL, 10);

    return text_matches(number, "^[0-9]+(-[0-9]+)?(/(tcp|udp|sctp)?)?$") && first <= last &&
           last <= UINT16_MAX;
}

static bool is_signal(const char *word)
{
    const char *name = text_after(word, "sig") ?: word;

    for (int number = 1; sigabbrev_np(number); number++)
        if (strcasecmp(name, sigabbrev_np(number)) == 0)
            return true;
    return text_matches(name, "^(0*[1-9][0-9]*|cld|io|iot|rtmin([+][0-9]+)?|rtmax(-[0-9]+)?)$");
}

/* For an instruction that has no effect. `is_valid` gets each word in lower case, and may be NULL.
 */
static int check_and_note(struct stage *stage, bool (*is_valid)(const char *word), const char *kind,
                          struct error *err)
{
    for (size_t i = 0; instruction_word(stage->instruction, i); i++) {
        const char *word = instruction_word(stage->instruction, i);
        AUTO_FREE char *lower_case = change_case(xstrdup(word), tolower);

        TRY(stage_check_word(stage, word, NULL, err));
        if (is_valid && !strpbrk(word, "$'\"") && !is_valid(lower_case))
            return fail(err, EINVAL, "'%s' is not a %s", word, kind);
    }
    return note_no_effect(stage, err);
}

static int translate_expose(struct stage *stage, struct error *err)
{
    return check_and_note(stage, is_port, "port", err);
}

static int translate_stopsignal(struct stage *stage, struct error *err)
{
    return check_and_note(stage, is_signal, "signal", err);
}

static int translate_metadata(struct stage *stage, struct error *err)
{
    return check_and_note(stage, NULL, NULL, err);
}

static const struct {
    const char *keyword;
    int (*translate)(struct stage *stage, struct error *err);
} meanings[] = {
    {"ADD", copy_translate},
    {"ARG", translate_arg},
    {"CMD", translate_cmd},
    {"COPY", copy_translate},
    {"ENTRYPOINT", translate_entrypoint},
    {"ENV", translate_env},
    {"EXPOSE", translate_expose},
    {"HEALTHCHECK", translate_healthcheck},
    {"LABEL", translate_metadata},
    {"RUN", run_translate},
    {"SHELL", translate_shell},
    {"STOPSIGNAL", translate_stopsignal},
    {"USER", translate_user},
    {"VOLUME", translate_metadata},
    {"WORKDIR", translate_workdir},
};

int instruction_translate(struct stage *stage, struct error *err)
{
    for (size_t i = 0; i < COUNT(meanings); i++)
        if (text_equal(meanings[i].keyword, stage->instruction->keyword))
            return meanings[i].translate(stage, err);
    return note_no_effect(stage, err);
}
