#include "cli/connect/mcp_repo.h"

#include <string.h>

#include "cli/client/sandbox.h"
#include "cli/repo/pull.h"
#include "cli/repo/push.h"
#include "lib/alloc.h"

#define CREATE_TOOL "create_sandbox"
#define PULL_TOOL "pull"

static const char pull_tool[] =
    "{\"name\": \"" PULL_TOOL "\","
    " \"description\": \"Hand your work to the user: write a sandbox's commits and uncommitted"
    " changes to a branch of the user's repository. Call it before you delete the sandbox.\","
    " \"inputSchema\": {\"type\": \"object\", \"required\": [\"sandbox\"],"
    "  \"properties\": {\"sandbox\": {\"type\": \"string\", \"description\": \"The sandbox's "
    "id\"}},"
    "  \"additionalProperties\": false},"
    " \"annotations\": {\"readOnlyHint\": false, \"destructiveHint\": false}}";

int mcp_repo_open(struct mcp_repo *repo, const char *path, struct error *err)
{
    AUTO_REPOSITORIES struct list repositories = {0};

    TRY(repositories_open(path, &repositories, err));
    repo->directory = xstrdup(((const struct repository *)repositories.items[0])->top);
    return 0;
}

static const char *tool_of(const json_t *request)
{
    return text_equal(json_get_text(request, "method"), "tools/call")
               ? json_get_text(json_object_get(request, "params"), "name")
               : NULL;
}

bool mcp_repo_handles(const json_t *request)
{
    return text_equal(json_get_text(request, "method"), "tools/list") ||
           text_is_one_of(tool_of(request), TEXTS(CREATE_TOOL, PULL_TOOL));
}

/* Takes `request`. */
static int forward(const struct mcp_repo *repo, json_t *request, json_t **reply, struct error *err)
{
    return client_call(
        (struct api_request){"POST", repo->endpoint, request, .reply = reply, .at_root = true},
        err);
}

/* Returns a part of a tool's result, or NULL. */
static const char *text_of(const json_t *reply, size_t index)
{
    const json_t *content = json_object_get(json_object_get(reply, "result"), "content");

    return json_get_text(json_array_get(content, index), "text");
}

static int check_reply(const json_t *reply, struct error *err)
{
    if (json_is_false(json_object_get(json_object_get(reply, "result"), "isError")))
        return 0;
    return fail(err, EINVAL, "%s",
                text_of(reply, 0) ?: json_get_text(json_object_get(reply, "error"), "message")
                                         ?: "the API's answer is not a tool's result");
}

/* Runs a command as the agent would, so it fails for a sandbox outside the agent's scope. */
static int run_command(const struct mcp_repo *repo, const char *sandbox_id, const char *command,
                       json_t **reply, struct error *err)
{
    TRY(forward(repo,
                json_pack("{s:s,s:i,s:s,s:{s:s,s:{s:s,s:s}}}", "jsonrpc", "2.0", "id", 0, "method",
                          "tools/call", "params", "name", "run_command", "arguments", "sandbox",
                          sandbox_id, "command", command),
                reply, err));
    return check_reply(*reply, err);
}

static void add_text(json_t *content, const char *text)
{
    json_array_append_new(content, json_pack("{s:s,s:o}", "type", "text", "text", json_text(text)));
}

static int put_repository(const struct mcp_repo *repo, const char *sandbox_id, json_t *content,
                          struct error *err)
{
    json_auto_t *reply = NULL;

    TRY(repo_push(repo->directory, sandbox_id, false, err));
    TRY(run_command(repo, sandbox_id, "printf %s \"$PWD\"", &reply, err));

    AUTO_FREE char *note = xasprintf(
        "A copy of the user's repository is in %s, where commands start.", text_of(reply, 1) ?: "");
    add_text(content, sandbox_id);
    add_text(content, note);
    return 0;
}

static int create(const struct mcp_repo *repo, json_t *request, json_t *content, struct error *err)
{
    json_auto_t *reply = NULL;
    struct error cleanup_error;

    TRY(forward(repo, json_incref(request), &reply, err));
    TRY(check_reply(reply, err));

    struct id id = id_copy(text_of(reply, 0));
    int result = put_repository(repo, id.text, content, err);
    if (result < 0 && sandbox_delete(id.text, &cleanup_error) < 0)
        return fail_context(err, "%s", id.text);
    return result;
}

static int pull(const struct mcp_repo *repo, const json_t *request, json_t *content,
                struct error *err)
{
    const json_t *arguments = json_object_get(json_object_get(request, "params"), "arguments");
    const char *sandbox_id = json_get_text(arguments, "sandbox");
    AUTO_PULL_RESULT struct pull_result pulled = {0};
    json_auto_t *reply = NULL;

    if (!sandbox_id || json_object_size(arguments) != 1)
        return fail(err, EINVAL, PULL_TOOL " takes one argument, sandbox, which is a sandbox's id");
    TRY(run_command(repo, sandbox_id, "true", &reply, err));
    TRY(repo_pull(repo->directory, sandbox_id, NULL, &pulled, err));
    add_text(content, pulled.summary);
    return 0;
}

static int list_tools(const struct mcp_repo *repo, json_t *request, json_t **reply,
                      struct error *err)
{
    json_t *tool;
    size_t index;

    TRY(forward(repo, json_incref(request), reply, err));

    json_t *tools = json_object_get(json_object_get(*reply, "result"), "tools");
    json_array_foreach (tools, index, tool)
        if (text_equal(json_get_text(tool, "name"), CREATE_TOOL))
            json_object_set_new(tool, "description",
                                json_sprintf("%s It has a copy of the user's git repository.",
                                             json_get_text(tool, "description") ?: ""));
    json_array_append_new(tools, json_parse(pull_tool));
    return 0;
}

int mcp_repo_serve(const struct mcp_repo *repo, json_t *request, json_t **reply, struct error *err)
{
    if (!tool_of(request))
        return list_tools(repo, request, reply, err);

    json_t *content = json_array();
    int result = text_equal(tool_of(request), PULL_TOOL) ? pull(repo, request, content, err)
                                                         : create(repo, request, content, err);
    if (result < 0)
        add_text(content, err->message);
    *reply =
        json_pack("{s:s,s:O,s:{s:o,s:b}}", "jsonrpc", "2.0", "id", json_object_get(request, "id"),
                  "result", "content", content, "isError", result < 0);
    return 0;
}
