#include "services/api/mcp/tools.h"

#include "db/sandboxes.h"
#include "services/api/mcp/branching.h"
#include "services/api/mcp/code.h"
#include "services/api/mcp/guest.h"
#include "services/api/mcp/scope.h"

#define MAX_ARGUMENT_LENGTH MIB(1)

/* clang-format off */
#define SANDBOX {"sandbox", FIELD_REQUIRED, "The sandbox's id"}
#define PATH {"path", FIELD_REQUIRED, "Absolute, or from the home directory"}
#define TIMEOUT {"timeout", FIELD_OPTIONAL, "Seconds after which it is ended; 120 by default", 1, 3600}

const struct tool tools[] = {
    {"create_sandbox", mcp_create, CHANGES,
     "Create a sandbox: a Linux VM with bash, Python and git. Returns its id, which the other tools take.",
     {{"template", FIELD_OPTIONAL, "code-interpreter-v1 for run_code, with pandas and matplotlib; base for Node and a C compiler; or one of the user's"}}},
    {"list_sandboxes", mcp_list, READS, "List your sandboxes and their checkpoints."},
    {"run_command", mcp_run_command, CHANGES,
     "Run a shell command, and return its exit code and output. Long output is cut in the middle. Files last between "
     "commands, but the directory and variables do not. To leave a server running, end with >log 2>&1 &",
     {SANDBOX, {"command", FIELD_REQUIRED, "A bash command line"}, {"cwd", FIELD_OPTIONAL, "Where to run it; the home directory by default"}, TIMEOUT}},
    {"run_code", mcp_run_code, CHANGES,
     "Run code as a notebook cell: variables last between calls, and the last expression's value and any charts are "
     "returned. Needs a sandbox made from the template code-interpreter-v1.",
     {SANDBOX, {"code", FIELD_REQUIRED, "The code"}, {"language", FIELD_OPTIONAL, "python (the default), javascript or bash"}, TIMEOUT}},
    {"read_file", mcp_read_file, READS,
     "Read up to 16 KiB of a text file. If there is more, the result says which offset to go on from.",
     {SANDBOX, PATH, {"offset", FIELD_OPTIONAL, "The byte to start at", 0, INT64_C(1) << 52}}},
    {"write_file", mcp_write_file, DESTROYS, "Write a text file in place of any that is there, making its directories.",
     {SANDBOX, PATH, {"content", FIELD_REQUIRED, "All of its text"}}},
    {"checkpoint", mcp_checkpoint, CHANGES,
     "Save a sandbox's files, memory and processes while it runs on. Returns an id for rollback, diff and fork.",
     {SANDBOX}},
    {"diff", mcp_diff, READS, "List the files that have been added, removed or modified since a checkpoint.",
     {SANDBOX, {"checkpoint", FIELD_REQUIRED, "One of this sandbox's"}, {"path", FIELD_OPTIONAL, "The directory to compare; the home directory by default"}}},
    {"rollback", mcp_rollback, DESTROYS,
     "Set a sandbox's files, memory and processes back to a checkpoint. All that came after is lost.",
     {SANDBOX, {"checkpoint", FIELD_REQUIRED, "One of this sandbox's"}}},
    {"fork", mcp_fork, CHANGES,
     "Make independent live copies of a sandbox, to try several approaches. Returns their ids.",
     {SANDBOX, {"count", FIELD_OPTIONAL, "How many; 1 by default", 1, 10}, {"checkpoint", FIELD_OPTIONAL, "Copy it as it was then, and not as it is now"}}},
    {"delete_sandbox", mcp_delete, DESTROYS, "Delete a sandbox, with its files and checkpoints.", {SANDBOX}},
    {0},
};
/* clang-format on */

static json_t *parameter_view(const struct parameter *parameter)
{
    if (!parameter->maximum)
        return json_pack("{s:s,s:s}", "type", "string", "description", parameter->description);
    return json_pack("{s:s,s:s,s:I,s:I}", "type", "integer", "description", parameter->description,
                     "minimum", (json_int_t)parameter->minimum, "maximum",
                     (json_int_t)parameter->maximum);
}

json_t *tool_view(const struct tool *tool)
{
    json_t *properties = json_object(), *required = json_array();

    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++) {
        json_object_set_new(properties, parameter->name, parameter_view(parameter));
        if (parameter->presence == FIELD_REQUIRED)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{s:s,s:s,s:{s:s,s:o,s:o,s:b},s:{s:b,s:b}}", "name", tool->name, "description",
                     tool->description, "inputSchema", "type", "object", "properties", properties,
                     "required", required, "additionalProperties", false, "annotations",
                     "readOnlyHint", tool->effect == READS, "destructiveHint",
                     tool->effect == DESTROYS);
}

static const struct parameter *find_parameter(const struct tool *tool, const char *name)
{
    const struct parameter *parameter = tool->parameters;

    while (parameter->name && !text_equal(parameter->name, name))
        parameter++;
    return parameter->name ? parameter : NULL;
}

static int check_arguments(const struct tool *tool, const struct input *arguments,
                           struct error *err)
{
    const char *name;
    json_t *value;

    if (arguments->object && !json_is_object(arguments->object))
        return refuse_field(arguments->request, err, "arguments", "must be an object");
    json_object_foreach (arguments->object, name, value)
        if (!find_parameter(tool, name))
            return input_refuse(arguments, name, err, "is not a parameter of %s", tool->name);
    for (const struct parameter *row = tool->parameters; row->name; row++)
        TRY(row->maximum ? input_integer(arguments, row->name, row->presence, row->minimum,
                                         row->maximum, &(int64_t){0}, err)
                         : input_text(arguments, row->name, row->presence, MAX_ARGUMENT_LENGTH,
                                      &(const char *){0}, err));
    return 0;
}

static int check_sandbox(struct tool_call *call, const char *id, struct error *err)
{
    struct request *request = call->arguments.request;
    bool found;

    TRY(db_sandbox_has_metadata(request->org_id.text, id, SCOPE_KEY, scope_digest(request).text,
                                &found, err));

    call->sandbox_id = id_copy(id);
    if (!found)
        return refuse(request, err, NOT_FOUND, "you have no sandbox %s; list_sandboxes shows yours",
                      id);
    return 0;
}

int tool_run(const struct tool *tool, struct tool_call *call, struct error *err)
{
    TRY(check_arguments(tool, &call->arguments, err));
    if (tool_text(call, "sandbox"))
        TRY(check_sandbox(call, tool_text(call, "sandbox"), err));
    return tool->run(call, err);
}
