#include "services/builder/inputs.h"

#include <string.h>

#include "common/template.h"
#include "lib/alloc.h"
#include "lib/list.h"
#include "services/builder/sandbox.h"
#include "services/builder/tools.h"
#include "services/builder/variables.h"

#define ARCHIVE "/.berth-input.tar"
#define HEREDOC_FILE TOOLS_DIRECTORY "/heredoc"

static bool is_remote(const json_t *input)
{
    return json_get_text(input, "url") || json_get_text(input, "git");
}

bool input_can_change(const json_t *input)
{
    return is_remote(input) && !json_get_text(input, "checksum");
}

int input_release(struct job *job, struct error *err)
{
    if (!job->source)
        return 0;
    TRY(sandbox_delete(job->source, err));
    job_done(job->source);
    free(TAKE(job->source));
    return 0;
}

static int create_source(struct job *job, struct origin origin, const json_t *policy,
                         struct error *err)
{
    TRY(input_release(job, err));
    job->source = NEW(struct job);
    *job->source = (struct job){.attempt_id = job->attempt_id, .origin = origin};
    TRY(sandbox_create(job->source, policy, err));
    return tools_add_archiver(job->source, err);
}

/* Returns a new object of the variables that export.sh and fetch.sh both take. */
static json_t *packing_variables(const json_t *input)
{
    AUTO_BUFFER struct buffer excluded = {0};
    const json_t *pattern;
    size_t i;

    json_array_foreach (json_object_get(input, "exclude"), i, pattern)
        buffer_printf(&excluded, "%s\n", json_string_value(pattern));
    return json_pack("{s:s,s:s,s:s}", "archive", ARCHIVE, "excluded", excluded.data ?: "",
                     "parents", tools_flag(input, "parents"));
}

int input_fetch(struct job *job, const json_t *input, struct digest *content, struct error *err)
{
    struct origin origin = {DEFAULT_TEMPLATE, .shape = job->origin.shape};
    AUTO_BUFFER struct buffer digest = {0};

    TRY(create_source(job, origin, job_network_policy(job), err));

    json_t *variables = packing_variables(input);
    json_object_set_new(variables, "keep_git", json_string(tools_flag(input, "keep_git")));
    for (const char *const *name = TEXTS("url", "git", "ref", "directory", "checksum"); *name;
         name++)
        json_object_set_new(variables, *name, json_text(json_get_text(input, *name) ?: ""));
    TRY(tools_run(job->source, "fetch.sh", variables, NULL, err));
    TRY(sandbox_read(job->source, TOOLS_DIRECTORY "/digest", &digest, err));
    *content = digest_of(digest.data, digest.length);
    return 0;
}

static int export_stage(struct job *job, const json_t *step, const json_t *input, struct error *err)
{
    AUTO_BUFFER struct buffer paths = {0};
    const json_t *word;
    size_t i;

    json_array_foreach (json_object_get(input, "paths"), i, word) {
        AUTO_FREE char *path = NULL;

        TRY(variables_expand(job, step, json_string_value(word), &path, err));
        buffer_printf(&paths, "%s\n", *path ? path : ".");
        if (paths.length > (size_t)KIB(64))
            return fail(err, E2BIG, "the paths are too long");
    }

    struct origin origin = job->stages[json_get_integer(input, "stage")];
    job->cache_untested = origin.is_cached;
    TRY(create_source(job, origin, NULL, err));
    job->cache_untested = false;

    json_t *variables = packing_variables(input);
    json_object_set_new(variables, "paths", json_text(paths.data));
    return tools_run(job->source, "export.sh", variables, NULL, err);
}

static int write_heredoc(struct job *job, const json_t *input, struct error *err)
{
    const char *text = json_get_text(input, "text");
    AUTO_FREE char *expanded = NULL;

    if (json_is_true(json_object_get(input, "expand")))
        TRY(variables_expand_heredoc(job, text, &expanded, err));
    text = expanded ?: text;
    return sandbox_write(job, HEREDOC_FILE, (struct bytes){text, strlen(text)}, 0644, err);
}

int input_run_script(struct job *job, const json_t *step, const json_t *input, const char *script,
                     json_t *variables, struct error *err)
{
    json_auto_t *owned = variables;
    const char *context = json_get_text(input, "context");
    bool is_heredoc = json_get_text(input, "text");
    struct digest content;

    TRY(tools_add_archiver(job, err));
    if (is_heredoc)
        TRY(write_heredoc(job, input, err));
    else if (json_is_integer(json_object_get(input, "stage")))
        TRY(export_stage(job, step, input, err));
    else if (is_remote(input) && !job->source)
        TRY(input_fetch(job, input, &content, err));
    json_object_update_new(owned, json_pack("{s:s,s:s}", "input",
                                            is_heredoc ? "heredoc"
                                            : context  ? "context"
                                                       : "sandbox",
                                            "heredoc_name", json_get_text(input, "name") ?: ""));

    json_t *source = job->source ? json_pack("{s:s,s:s}", "sandbox_id",
                                             job->source->sandbox_id.text, "path", ARCHIVE)
                                 : tools_context(context);
    TRY(tools_run(job, script, TAKE(owned), source, err));
    return input_release(job, err);
}
