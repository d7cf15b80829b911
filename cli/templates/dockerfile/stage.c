#include "cli/templates/dockerfile/stage.h"

#include <string.h>

#include "common/dockerfile_words.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_LABEL_LENGTH 1000

void stage_init(struct stage *stage, struct translation *translation, const struct stage *base)
{
    static const struct stage none;

    base = base ?: &none;
    *stage = (struct stage){
        .translation = translation,
        .sources = json_object(),
        .steps = json_array(),
        .variables = json_copy(base->variables) ?: json_object(),
        .arguments = json_copy(base->arguments) ?: json_array(),
        .assumed = json_object(),
        .shell = json_incref(base->shell),
        .entrypoint = json_incref(base->entrypoint),
        .command = json_incref(base->command),
        .healthcheck = json_incref(base->healthcheck),
    };
}

void stage_done(struct stage *stage)
{
    json_t *owned[] = {stage->sources,    stage->steps,   stage->variables,
                       stage->arguments,  stage->assumed, stage->shell,
                       stage->entrypoint, stage->command, stage->healthcheck};

    for (size_t i = 0; i < COUNT(owned); i++)
        json_decref(owned[i]);
}

void stage_add_step(struct stage *stage, json_t *step)
{
    AUTO_FREE char *label = xstrndup(stage->instruction->text, MAX_LABEL_LENGTH);

    json_object_set_new(step, "label", json_text(label));
    if (json_array_size(stage->arguments))
        json_object_set_new(step, "arguments", json_copy(stage->arguments));
    if (json_object_size(stage->assumed))
        json_object_set_new(step, "assumed", json_copy(stage->assumed));
    json_array_clear(stage->arguments);
    json_object_clear(stage->assumed);
    json_array_append_new(stage->steps, step);
}

void stage_note(struct stage *stage, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *note = xvasprintf(format, arguments);
    va_end(arguments);
    list_add_format(stage->translation->notes, "%s, line %zu: %s: %s",
                    stage->translation->options->path, stage->instruction->line,
                    stage->instruction->keyword, note);
}

json_t *stage_command(const struct stage *stage, const char *script)
{
    if (stage->instruction->is_json || !script)
        return json_copy(stage->instruction->words);
    if (!stage->shell)
        return json_text(script);

    json_t *command = json_copy(stage->shell);
    json_array_append_new(command, json_text(script));
    return command;
}

int stage_check_word(const struct stage *stage, const char *word, char **result, struct error *err)
{
    AUTO_FREE char *expanded = NULL;
    int status =
        word_expand(word, stage->translation->file.escape, stage->variables, &expanded, err);

    /* The base may set a variable that the Dockerfile requires but does not declare. */
    if (status < 0 && status != -ENOENT)
        return status;
    if (result)
        *result = TAKE(expanded) ?: xstrdup("");
    return 0;
}

int stage_expand_now(struct stage *stage, const char *word, char **result, struct error *err)
{
    TRY(word_expand(word, stage->translation->file.escape, stage->variables, result, err));
    if (strchr(word, '$'))
        json_object_set_new(stage->assumed, word, json_text(*result));
    return 0;
}
