#include "services/api/mcp/tools.h"

#include "db/sandboxes.h"
#include "services/api/mcp/branching.h"
#include "services/api/mcp/code.h"
#include "services/api/mcp/commands.h"
#include "services/api/mcp/files.h"
#include "services/api/mcp/scope.h"

#define MAX_ARGUMENT_LENGTH MIB(1)

/* clang-format off */
#define SANDBOX {"sandbox", FIELD_REQUIRED, "The sandbox's id"}
#define PATH {"path", FIELD_REQUIRED, "Absolute, or from the directory in which commands start"}
#define PROCESS {"process", FIELD_REQUIRED, "Its id, from run_command"}
#define TIMEOUT {"timeout", FIELD_OPTIONAL, "Seconds after which it is ended; 120 by default", 1, 3600}

const struct tool tools[] = {
    {"create_sandbox", mcp_create, CHANGES,
     "Create a sandbox: a Linux VM with bash, Python and git. Returns its id, which the other tools take.",
     {{"template", FIELD_OPTIONAL, "code-interpreter-v1 for run_code, with pandas and matplotlib; base for Node and a C compiler; or one of the user's"}}},
    {"list_sandboxes", mcp_list, READS, "List your sandboxes and their checkpoints."},
    {"run_command", mcp_run_command, CHANGES,
     "Run a shell command, and return its exit code and output. Long output is cut in the middle. Files last between "
     "commands, but the directory and variables do not.",
     {SANDBOX, {"command", FIELD_REQUIRED, "A bash command line"}, {"cwd", FIELD_OPTIONAL, "Where to run it: absolute, or from the default directory"}, TIMEOUT,
      {"background", FIELD_OPTIONAL, "For a server or a long job: return a process id after a second, and have no timeout by default", .is_flag = true}}},
    {"read_output", mcp_read_output, READS, "Return the output of a background process, and its exit code if it has ended.",
     {SANDBOX, PROCESS, {"after", FIELD_OPTIONAL, "From the last result, to leave out what it had", 0, INT64_C(1) << 52},
      {"wait", FIELD_OPTIONAL, "Seconds to wait for it to end; 1 by default", 1, 3600}}},
    {"stop_process", mcp_stop_process, DESTROYS, "Kill a background process, and all that it has started.", {SANDBOX, PROCESS}},
    {"expose_port", mcp_expose_port, CHANGES, "Return a private URL, for the user's browser, of an HTTP server in the sandbox.",
     {SANDBOX, {"port", FIELD_REQUIRED, "The port that it listens on", 1, UINT16_MAX}}},
    {"run_code", mcp_run_code, CHANGES,
     "Run code as a notebook cell: variables last between calls, and the last expression's value and any charts are "
     "returned. Needs a sandbox made from the template code-interpreter-v1.",
     {SANDBOX, {"code", FIELD_REQUIRED, "The code"}, {"language", FIELD_OPTIONAL, "python (the default), javascript or bash"}, TIMEOUT}},
    {"read_file", mcp_read_file, READS,
     "Look at a PNG, JPEG, GIF or WebP image, or read up to 16 KiB of a text file. If there is more, the result says which offset to go on from.",
     {SANDBOX, PATH, {"offset", FIELD_OPTIONAL, "The byte to start at", 0, INT64_C(1) << 52}}},
    {"write_file", mcp_write_file, DESTROYS, "Write a text file in place of any that is there, making its directories.",
     {SANDBOX, PATH, {"content", FIELD_REQUIRED, "All of its text"}}},
    {"edit_file", mcp_edit_file, DESTROYS, "Replace an exact string in a file. It must occur once, unless replace_all is set.",
     {SANDBOX, PATH, {"old_string", FIELD_REQUIRED, "The text to replace, with its white space"}, {"new_string", FIELD_REQUIRED, "What to put there"},
      {"replace_all", FIELD_OPTIONAL, "Replace every occurrence", .is_flag = true}}},
    {"list_directory", mcp_list_directory, READS, "List the names in a directory. Those of directories end with a slash.",
     {SANDBOX, {"path", FIELD_OPTIONAL, "Absolute, or from the directory in which commands start, which is the default"}}},
    {"search", mcp_search, READS, "Find the lines of files that match a regular expression. Skips binary files, and those that git ignores.",
     {SANDBOX, {"pattern", FIELD_REQUIRED, "In Perl's syntax; start it with (?i) to ignore case"},
      {"path", FIELD_OPTIONAL, "A file or directory; by default the one in which commands start"}, {"glob", FIELD_OPTIONAL, "Only files with such a name, as in *.py"}}},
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
        return json_pack("{s:s,s:s}", "type", parameter->is_flag ? "boolean" : "string",
                         "description", parameter->description);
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

static int check_argument(const struct parameter *row, const struct input *arguments,
                          struct error *err)
{
    const json_t *value = input_get(arguments, row->name);

    if (row->is_flag)
        return value && !json_is_boolean(value)
                   ? input_refuse(arguments, row->name, err, "must be true or false")
                   : 0;
    if (row->maximum)
        return input_integer(arguments, row->name, row->presence, row->minimum, row->maximum,
                             &(int64_t){0}, err);
    return input_text(arguments, row->name, row->presence, MAX_ARGUMENT_LENGTH, &(const char *){0},
                      err);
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
        TRY(check_argument(row, arguments, err));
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
