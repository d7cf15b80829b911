#include "cli/agent/workspace.h"

#include <string.h>
#include <sys/utsname.h>

#include "cli/agent/install.h"
#include "cli/agent/key.h"
#include "cli/client/arguments.h"
#include "cli/client/table.h"
#include "cli/repo/branch.h"
#include "cli/repo/create.h"
#include "cli/repo/push.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "schemas/lifecycle.h"

/* Keys of the sandbox's metadata. */
#define AGENT_KEY "berth.agent"
#define REPOSITORY_KEY "berth.repository" /* a hash of this machine's name and the directory */
#define OPTIONS_KEY "berth.options"       /* a hash of the options that it was created with */
#define NAMED_KEY "berth.named"           /* present if only --name selects it */

static struct digest repository_digest(const struct workspace *workspace)
{
    struct utsname machine = {0};

    uname(&machine);

    AUTO_FREE char *place = xasprintf("%s:%s", machine.nodename, workspace->repository->top);
    return digest_of_text(place);
}

static void add_items(struct buffer *text, const struct list *items, const char *end)
{
    for (size_t i = 0; i < items->count; i++)
        buffer_printf(text, "%.*s,", (int)strcspn(items->items[i], end), (char *)items->items[i]);
    buffer_printf(text, "\n");
}

/* Variables count by their names, since even a hash of a value could give a password away. */
static struct digest options_digest(const struct create_options *create)
{
    AUTO_BUFFER struct buffer text = {0};

    buffer_printf(&text, "%s\n%s\n%s\n%s\n%s\n%s\n", create->template ?: "", create->vcpu ?: "",
                  create->memory ?: "", create->disk ?: "", create->idle_timeout ?: "",
                  create->max_lifetime ?: "");
    add_items(&text, &create->allow, "");
    add_items(&text, &create->secrets, "");
    add_items(&text, &create->env, "=");
    return digest_of_text(text.data);
}

static const char *metadata_of(const json_t *sandbox, const char *key)
{
    return json_get_text(json_object_get(sandbox, "metadata"), key);
}

static const json_t *find_named(const json_t *sandboxes, const char *name)
{
    const json_t *sandbox;
    size_t index;

    json_array_foreach (sandboxes, index, sandbox)
        if (text_equal(json_get_text(sandbox, "name"), name))
            return sandbox;
    return NULL;
}

static const json_t *find_own(const struct workspace *workspace, const json_t *sandboxes)
{
    struct digest repository = repository_digest(workspace);
    const char *wanted = workspace->create->name;
    const json_t *sandbox;
    size_t index;

    json_array_foreach (sandboxes, index, sandbox) {
        const char *name = json_get_text(sandbox, "name");

        /* A copy that berth fork made has the same metadata, but no name. */
        if (name && text_equal(metadata_of(sandbox, AGENT_KEY), workspace->agent->name) &&
            text_equal(metadata_of(sandbox, REPOSITORY_KEY), repository.text) &&
            (wanted ? text_equal(name, wanted) : !metadata_of(sandbox, NAMED_KEY)))
            return sandbox;
    }
    return NULL;
}

/* A branch may be left from a sandbox that has been deleted, and a pull would not replace it. */
static bool is_taken(const struct workspace *workspace, const json_t *sandboxes, const char *name)
{
    AUTO_FREE char *branch = branch_name_for(name, "");
    AUTO_FREE char *ref = xasprintf("refs/heads/%s", branch);

    return find_named(sandboxes, name) ||
           *git_resolve(&workspace->repository->git, ref, "commit").text;
}

/* Returns `stem` with the next number after `*number` that makes it free. The caller frees it. */
static char *next_free_name(const struct workspace *workspace, const json_t *sandboxes,
                            const char *stem, int *number)
{
    for (;;) {
        AUTO_FREE char *name = xasprintf("%s-%d", stem, ++*number);

        if (!is_taken(workspace, sandboxes, name))
            return TAKE(name);
    }
}

static char *default_name(const struct workspace *workspace, const json_t *sandboxes)
{
    AUTO_FREE char *stem =
        xasprintf("%.64s-%s", basename(workspace->repository->top), workspace->agent->name);
    int number = 1;

    /* The name goes into a branch and into commands that the user is told to type. */
    for (char *each = stem; *each; each++)
        if (!strchr(LETTERS DIGITS, *each))
            *each = each == stem ? '_' : '-';
    return is_taken(workspace, sandboxes, stem)
               ? next_free_name(workspace, sandboxes, stem, &number)
               : TAKE(stem);
}

/* The user's variables come last, and so replace the agent's. */
static void add_variables(const struct workspace *workspace, struct list *env)
{
    const struct definition *agent = workspace->agent;
    const char *name;
    json_t *value;

    if (agent->url_variable)
        list_add_format(env, "%s=%s", agent->url_variable, agent->url);
    json_object_foreach (agent->env, name, value)
        list_add_format(env, "%s=%s", name, json_string_value(value));
    list_add_copies(env, list_array(&workspace->create->env));
}

static void add_metadata(const struct workspace *workspace, struct list *metadata)
{
    list_add_format(metadata, AGENT_KEY "=%s", workspace->agent->name);
    list_add_format(metadata, REPOSITORY_KEY "=%s", repository_digest(workspace).text);
    list_add_format(metadata, OPTIONS_KEY "=%s", options_digest(workspace->create).text);
}

static int create(const struct workspace *workspace, struct agent_run *run, struct error *err)
{
    const struct definition *agent = workspace->agent;
    struct create_options options = *workspace->create;
    AUTO_OWNING_LIST struct list env = {0}, metadata = {0}, allow = {0};
    AUTO_LIST struct list secrets = {0};
    AUTO_FREE char *template = NULL;
    json_auto_t *key = NULL;

    add_variables(workspace, &env);

    json_auto_t *variables = pairs_to_object(&env, json_string);
    if (json_object_get(variables, agent->key_variable))
        return fail(err, EINVAL, "with --env %s the key would enter the sandbox; use berth secret",
                    agent->key_variable);
    TRY(key_find(agent, json_get_text(variables, agent->url_variable ?: "") ?: agent->url,
                 &options.secrets, &key, &secrets, err));
    TRY(agent_install(agent, options.template, workspace->reinstall, &template, err));

    add_metadata(workspace, &metadata);
    if (options.name)
        list_add(&metadata, xstrdup(NAMED_KEY "=true"));
    list_add_copies(&allow, list_array(&options.allow));
    for (size_t i = 0; i < json_array_size(agent->allow); i++)
        list_add(&allow, xstrdup(json_string_value(json_array_get(agent->allow, i))));

    char memory[24];
    options.memory = options.memory ?: text_decimal(memory, agent->memory_mib);
    options.template = template;
    options.name = run->name;
    options.env = env;
    options.metadata = metadata;
    options.allow = allow;
    options.secrets = secrets;
    options.found_secret = key;
    fprintf(stderr, "Creating the sandbox %s.\n", run->name);
    TRY(repo_create_sandbox(&options, workspace->repository->top, &run->sandbox_id, err));
    if (agent_set_up(agent, run->sandbox_id.text, err) < 0)
        return sandbox_abandon(&run->sandbox_id, err);
    return 0;
}

static int check_options(const struct workspace *workspace, const json_t *sandbox,
                         struct error *err)
{
    struct digest given = options_digest(workspace->create);
    const char *name = json_get_text(sandbox, "name");

    if (!workspace->reinstall &&
        (text_equal(given.text, options_digest(&(struct create_options){0}).text) ||
         text_equal(given.text, metadata_of(sandbox, OPTIONS_KEY))))
        return 0;
    return fail(err, EEXIST,
                "the sandbox %s exists already, and these options are only for a new one\n"
                "Leave them out to return to it, or make another with --name NAME.",
                name);
}

static int reopen(const struct workspace *workspace, const json_t *sandbox, struct agent_run *run,
                  struct error *err)
{
    enum sandbox_state state = sandbox_state_parse(json_get_text(sandbox, "state"));
    const char *id = json_get_text(sandbox, "id");

    run->sandbox_id = id_copy(id);
    run->name = xstrdup(json_get_text(sandbox, "name"));
    TRY(check_options(workspace, sandbox, err));
    fprintf(stderr, "Returning to the sandbox %s.\n", run->name);
    if (state != STATE_RUNNING)
        TRY(sandbox_run_action(id, state == STATE_STOPPED ? "start" : "restore", NULL, NULL, err));
    return agent_find_run(run, err);
}

int workspace_find(const struct workspace *workspace, struct agent_run *run, struct error *err)
{
    const char *name = workspace->create->name;
    json_auto_t *sandboxes = NULL;

    TRY(client_list("/sandboxes", &sandboxes, err));

    const json_t *own = find_own(workspace, sandboxes);
    if (own)
        return reopen(workspace, own, run, err);
    if (name && is_taken(workspace, sandboxes, name))
        return fail(err, EEXIST, "another sandbox, or a branch under berth/, has the name %s",
                    name);
    run->name = xstrdup(name) ?: default_name(workspace, sandboxes);
    return 0;
}

int workspace_prepare(const struct workspace *workspace, struct agent_run *run, struct error *err)
{
    if (!*run->sandbox_id.text)
        return create(workspace, run, err);
    if (repo_push(workspace->repository->top, run->sandbox_id.text, false, err) == 0)
        return 0;
    if (err->code == EINTR)
        return failed(err);
    error_prefix(err, "your latest changes were not sent");
    print_cause(err);
    return 0;
}

int workspace_fork(const struct workspace *workspace, const struct agent_run *parent,
                   const char *snapshot_id, struct agent_run *copies, size_t count,
                   struct error *err)
{
    json_auto_t *sandboxes = NULL, *forked = NULL;
    int number = 0;

    TRY(client_list("/sandboxes", &sandboxes, err));

    json_t *metadata =
        json_deep_copy(json_object_get(find_named(sandboxes, parent->name), "metadata"));
    json_object_set_new(metadata, NAMED_KEY, json_string("true"));
    TRY(sandbox_run_action(parent->sandbox_id.text, "fork",
                           json_pack("{s:I,s:s,s:o*}", "count", (json_int_t)count, "snapshot_id",
                                     snapshot_id, "metadata", metadata),
                           &forked, err));
    for (size_t i = 0; i < count; i++) {
        struct agent_run *copy = &copies[i];

        copy->sandbox_id =
            id_copy(json_string_value(json_array_get(json_object_get(forked, "sandbox_ids"), i)));
        copy->env = parent->env;
        copy->name = next_free_name(workspace, sandboxes, parent->name, &number);
        TRY(client_run_operation(
            (struct api_request){"PATCH", API_PATH("/sandboxes/%s", copy->sandbox_id.text),
                                 json_pack("{s:s}", "name", copy->name)},
            err));
    }
    return 0;
}
