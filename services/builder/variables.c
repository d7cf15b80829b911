#include "services/builder/variables.h"

#include <string.h>

#include "common/dockerfile_words.h"
#include "common/variables.h"
#include "lib/alloc.h"
#include "schemas/guest.h"
#include "services/builder/defaults.h"
#include "services/builder/sandbox.h"
#include "services/builder/tools.h"

#define ARGUMENTS_FILE TOOLS_DIRECTORY "/arguments"

/* Returns a new object. */
static json_t *visible_variables(const struct job *job)
{
    json_t *variables = json_pack("{s:s}", "PATH", DEFAULT_PATH);

    json_object_update(variables, json_object_get(job->defaults, "env"));
    json_object_update(variables, job->arguments);
    return variables;
}

int variables_expand(const struct job *job, const json_t *step, const char *text, char **result,
                     struct error *err)
{
    json_auto_t *variables = visible_variables(job);

    if (text && job_is_dockerfile(job))
        return word_expand(text, job_escape(job), variables, result, err);
    json_object_update(variables, json_object_get(step, "variables"));
    *result = expand_variables(text, variables);
    return 0;
}

int variables_expand_path(const struct job *job, const json_t *step, const char *text,
                          char **result, struct error *err)
{
    const char *workdir = json_get_text(job->defaults, "workdir");
    AUTO_FREE char *path = NULL;

    TRY(variables_expand(job, step, text, &path, err));
    if (path && path[0] != '/' && workdir)
        *result = xasprintf("%s/%s", text_equal(workdir, "/") ? "" : workdir, path);
    else
        *result = TAKE(path);
    return 0;
}

int variables_expand_heredoc(const struct job *job, const char *text, char **result,
                             struct error *err)
{
    json_auto_t *variables = visible_variables(job);

    return heredoc_expand(text, variables, result, err);
}

int variables_save_arguments(struct job *job, struct error *err)
{
    AUTO_FREE char *text = json_serialize(job->arguments);

    return sandbox_write(job, ARGUMENTS_FILE, (struct bytes){text, strlen(text)}, 0600, err);
}

static int load_arguments(struct job *job, struct error *err)
{
    AUTO_BUFFER struct buffer file = {0};

    if (job->arguments)
        return 0;
    if (job_is_dockerfile(job) && sandbox_read(job, ARGUMENTS_FILE, &file, err) < 0 &&
        err->code != ENOENT)
        return failed(err);
    job->arguments =
        file.length ? json_parse_untrusted(buffer_bytes(&file), 0, NULL) : json_object();
    return json_is_object(job->arguments) ? 0 : fail(err, EBADMSG, ARGUMENTS_FILE " is damaged");
}

static int set_arguments(struct job *job, const json_t *step, json_t *arguments, struct error *err)
{
    const char *name;
    json_t *word;

    json_object_foreach (arguments, name, word) {
        AUTO_FREE char *value = NULL;

        if (variables_expand(job, step, json_string_value(word), &value, err) < 0)
            return fail_context(err, "ARG %s", name);
        json_object_set_new(job->arguments, name, json_text(value));
        TRY(defaults_check_size(json_dumpb(job->arguments, NULL, 0, JSON_COMPACT), err));
    }
    return 0;
}

static int check_assumptions(const struct job *job, const json_t *step, struct error *err)
{
    const char *word;
    json_t *assumed;

    json_object_foreach (json_object_get(step, "assumed"), word, assumed) {
        AUTO_FREE char *value = NULL;

        TRY(variables_expand(job, step, word, &value, err));
        if (!text_equal(value, json_string_value(assumed)))
            return fail(err, EINVAL,
                        "%s is needed before the build, but with the base's variables it is '%s'; "
                        "set them with ARG or ENV",
                        word, value);
    }
    return 0;
}

int variables_prepare(struct job *job, const json_t *step, struct error *err)
{
    const json_t *arguments = json_object_get(step, "arguments");

    TRY(defaults_load(job, err));
    TRY(load_arguments(job, err));
    for (size_t i = 0; i < json_array_size(arguments); i++)
        TRY(set_arguments(job, step, json_array_get(arguments, i), err));
    if (json_array_size(arguments))
        TRY(variables_save_arguments(job, err));
    return check_assumptions(job, step, err);
}
