#include "services/api/mcp/server.h"

#include "lib/log.h"
#include "services/api/mcp/cancel.h"
#include "services/api/mcp/scope.h"
#include "services/api/mcp/tools.h"

enum {
    INVALID_MESSAGE = -32600,
    UNKNOWN_METHOD = -32601,
    INVALID_PARAMETERS = -32602,
    CANCELED = -32800
};

/* Newest first. */
static const char *const versions[] = {"2025-11-25", "2025-06-18", "2025-03-26", NULL};

static const char instructions[] =
    "Each sandbox is a Linux VM of your own, in which you have passwordless sudo. Take a "
    "checkpoint "
    "before a risky step and roll back if it fails, or fork to try several approaches at once; "
    "both "
    "keep running processes. What a sandbox can reach on the network is fixed by whoever connected "
    "you. Delete a sandbox when you are done with it.";

/* `kind` is "result" or "error". Takes ownership of `value`. */
static int respond(struct request *request, const char *kind, json_t *value)
{
    return reply_json(request, 200,
                      json_pack("{s:s,s:O?,s:o}", "jsonrpc", "2.0", "id",
                                json_object_get(request->body, "id"), kind, value));
}

static int respond_with_error(struct request *request, int code, const char *what, const char *name)
{
    return respond(request, "error",
                   json_pack("{s:i,s:s++}", "code", code, "message", what, ": ", name ?: "none"));
}

static int initialize(struct request *request, const json_t *parameters, struct error *err)
{
    const char *requested = json_get_text(parameters, "protocolVersion");
    AUTO_SCOPE struct scope scope = {0};

    /* Validate the scope now, so that a mistake in the URL shows when the client is set up. */
    TRY(scope_read(request, &scope, err));
    cancel_begin_session(request);
    return respond(request, "result",
                   json_pack("{s:s,s:{s:{}},s:{s:s,s:s},s:s}", "protocolVersion",
                             text_is_one_of(requested, versions) ? requested : versions[0],
                             "capabilities", "tools", "serverInfo", "name", "berth", "version",
                             BERTH_VERSION, "instructions", instructions));
}

static int ping(struct request *request, const json_t *parameters UNUSED, struct error *err UNUSED)
{
    return respond(request, "result", json_object());
}

static int list_tools(struct request *request, const json_t *parameters UNUSED,
                      struct error *err UNUSED)
{
    json_t *views = json_array();

    for (const struct tool *tool = tools; tool->name; tool++)
        json_array_append_new(views, tool_view(tool));
    return respond(request, "result", json_pack("{s:o}", "tools", views));
}

/* A tool's failure is reported in its result, so that the model can read it and react. */
static int call_tool(struct request *request, const json_t *parameters, struct error *err)
{
    const char *name = json_get_text(parameters, "name");
    const struct tool *tool = tools;
    json_auto_t *content = json_array();
    struct tool_call call = {{request, json_object_get(parameters, "arguments")}, content};
    AUTO_CANCELABLE struct cancelable cancelable = {0};

    while (tool->name && !text_equal(tool->name, name))
        tool++;
    if (!tool->name)
        return respond_with_error(request, INVALID_PARAMETERS, "there is no such tool", name);
    cancelable_begin(&cancelable, request);

    int result = tool_run(tool, &call, err);
    /* The client wants no result, but its POST still needs a response. */
    if (result < 0 && cancelable.canceled)
        return respond_with_error(request, CANCELED, "the call was canceled", name);
    if (result == -ECANCELED)
        return result;
    if (result < 0 && request->refusal == NOT_REFUSED)
        log_error("the tool %s (%s): %s", name, request->id, err->message);
    if (result < 0)
        tool_add_text(&call, "%s", err->message);
    return respond(request, "result",
                   json_pack("{s:O,s:b}", "content", content, "isError", result < 0));
}

static const struct {
    const char *name;
    int (*serve)(struct request *request, const json_t *parameters, struct error *err);
} methods[] = {
    {"initialize", initialize},
    {"ping", ping},
    {"tools/list", list_tools},
    {"tools/call", call_tool},
};

int mcp_serve(struct request *request, struct error *err)
{
    const char *name = json_get_text(request->body, "method");
    const char *version = http_header(request->http, "mcp-protocol-version");

    if (version && !text_is_one_of(version, versions))
        return refuse_field(request, err, "MCP-Protocol-Version", "must be from %s to %s",
                            versions[COUNT(versions) - 2], versions[0]);
    if (!text_equal(json_get_text(request->body, "jsonrpc"), "2.0"))
        return respond_with_error(request, INVALID_MESSAGE, "jsonrpc must be 2.0, and is",
                                  json_get_text(request->body, "jsonrpc"));
    if (text_equal(name, "notifications/cancelled"))
        cancel_call(request,
                    json_object_get(json_object_get(request->body, "params"), "requestId"));
    /* Notifications and responses need no reply. */
    if (!name || !json_object_get(request->body, "id"))
        return reply_text(request, 202, NULL, "");
    for (size_t i = 0; i < COUNT(methods); i++)
        if (text_equal(methods[i].name, name))
            return methods[i].serve(request, json_object_get(request->body, "params"), err);
    return respond_with_error(request, UNKNOWN_METHOD, "there is no such method", name);
}
