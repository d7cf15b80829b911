#include "cli/agent/definition.h"

#include <string.h>

#include "cli/client/profile.h"
#include "cli/client/text_file.h"
#include "lib/alloc.h"
#include "lib/embedded.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define SUFFIX ".json"
#define DEFAULT_FROM "base"
#define DEFAULT_MEMORY_MIB 2048
#define MAX_AGENT_NAME_LENGTH 64

extern const struct embedded_file built_in_agents[];

/* Returns a file's name without its suffix, which the caller frees, or NULL if it has another. */
static char *name_of(const char *path)
{
    const char *file = basename(path), *suffix = strrchr(file, '.');

    return text_equal(suffix, SUFFIX) ? xstrndup(file, suffix - file) : NULL;
}

static int check_lists(const struct definition *definition, struct error *err)
{
    const char *name;
    json_t *value;
    size_t index;

    if (definition->allow && !json_is_array(definition->allow))
        return fail(err, EINVAL, "allow must be a list of hosts");
    json_array_foreach (definition->allow, index, value)
        if (!json_is_string(value))
            return fail(err, EINVAL, "each host in allow must be a string");
    if (definition->env && !json_is_object(definition->env))
        return fail(err, EINVAL, "env must be an object");
    json_object_foreach (definition->env, name, value)
        if (!json_is_string(value))
            return fail(err, EINVAL, "env.%s must be a string", name);
    return 0;
}

static int read_fields(struct definition *agent, struct error *err)
{
    json_error_t problem;

    agent->from = DEFAULT_FROM;
    agent->memory_mib = DEFAULT_MEMORY_MIB;
    if (json_unpack_ex(agent->file, &problem, JSON_STRICT,
                       "{s?s,s?s,s?I,s?s,s?s,s:s,s:s,s?o,s?o,s:{s:s,s?s,s:s,s?s,s?s}}",
                       "description", &agent->description, "from", &agent->from, "memory_mib",
                       &agent->memory_mib, "install", &agent->install, "setup", &agent->setup,
                       "terminal", &agent->terminal, "prompt", &agent->prompt, "allow",
                       &agent->allow, "env", &agent->env, "api", "url", &agent->url, "url_variable",
                       &agent->url_variable, "key_variable", &agent->key_variable, "header",
                       &agent->header, "prefix", &agent->prefix) < 0)
        return fail(err, EINVAL, "a field is missing, unknown or of the wrong type: %s",
                    problem.text);
    if (!text_made_of(agent->name, LETTERS DIGITS "-_", MAX_AGENT_NAME_LENGTH))
        return fail(err, EINVAL, "its name must be letters, digits, - and _, and end in " SUFFIX);
    return check_lists(agent, err);
}

static int load_file(const char *path, struct definition *definition, struct error *err)
{
    definition->name = name_of(path) ?: xstrdup("");
    TRY(text_file_read_json(path, &definition->file, err));
    return read_fields(definition, err) < 0 ? fail_context(err, "%s", path) : 0;
}

int definition_load(const char *reference, struct definition *definition, struct error *err)
{
    AUTO_FREE char *directory = profile_home_path("agents");
    AUTO_FREE char *path = xasprintf("%s/%s" SUFFIX, directory, reference);

    if (strpbrk(reference, "/."))
        return load_file(reference, definition, err);
    if (file_exists(path))
        return load_file(path, definition, err);
    for (const struct embedded_file *file = built_in_agents; file->name; file++) {
        if (text_equal(file->name, basename(path))) {
            definition->name = xstrdup(reference);
            definition->file = json_parse(file->data);
            return read_fields(definition, err);
        }
    }
    return fail(err, ENOENT, "there is no agent '%s'; berth agent lists them, and %s would add it",
                reference, path);
}

static int add_row(json_t *rows, const char *file, const char *source, struct error *err)
{
    AUTO_FREE char *name = name_of(file);
    AUTO_DEFINITION struct definition agent = {0};

    if (!name || *name == '.')
        return 0;
    TRY(definition_load(name, &agent, err));
    json_array_append_new(rows, json_pack("{s:s,s:s?,s:s,s:o}", "name", name, "description",
                                          agent.description, "key", agent.key_variable, "source",
                                          json_text(source)));
    return 0;
}

int definitions_list(json_t **rows, struct error *err)
{
    AUTO_FREE char *directory = profile_home_path("agents");
    AUTO_OWNING_LIST struct list own = {0};

    *rows = json_array();
    if (file_exists(directory))
        TRY(directory_list(directory, &own, err));
    for (const struct embedded_file *file = built_in_agents; file->name; file++)
        if (!text_is_one_of(file->name, list_array(&own)))
            TRY(add_row(*rows, file->name, "built in", err));
    for (size_t i = 0; i < own.count; i++)
        TRY(add_row(*rows, own.items[i], directory, err));
    return 0;
}

void definition_done(struct definition *definition)
{
    json_decref(definition->file);
    free(definition->name);
}
