#include "services/api/mcp/guest.h"

#include <string.h>

#include "services/api/guest/command_request.h"
#include "services/api/guest/process_output.h"
#include "services/api/guest/transfer.h"

/* Both streams go to one pipe, so that they keep their order. An image may have no bash. */
#define SHELL_SCRIPT \
    "exec 2>&1; [ -x /bin/bash ] && exec /bin/bash -c \"$0\"; exec /bin/sh -c \"$0\""

static int collect_output(struct process_reader *reader, struct excerpt *output, struct error *err)
{
    do {
        TRY(process_reader_next_unless_rewound(reader, err));
        if (RECORD_AS(process_output, reader->connection.frame))
            excerpt_add(output, ((const struct process_output *)reader->connection.frame)->data);
    } while (!RECORD_AS(process_exited, reader->connection.frame));
    return 0;
}

int mcp_run_command(struct tool_call *call, struct error *err)
{
    struct request *request = call->arguments.request;
    int64_t timeout_s = tool_integer(call, "timeout", DEFAULT_TIMEOUT_S);
    AUTO_TARGET struct target target = {USE_COMMAND};
    AUTO_COMMAND_REQUEST struct command_request command = {0};
    AUTO_EXCERPT struct excerpt output = {0};
    struct id id = id_new("proc_");

    TRY(target_find(request, call->sandbox_id.text, &target, err));
    command_request_inherit_env(&command, &target);

    struct process_start start = {
        .process_id = id.text,
        .argv = TEXTS("/bin/sh", "-c", SHELL_SCRIPT, tool_text(call, "command")),
        .env = list_array(&command.env),
        .cwd = tool_text(call, "cwd"),
        .timeout_ms = SECONDS(timeout_s),
    };
    AUTO_PROCESS_READER struct process_reader reader = {
        .request = request, .target = &target, .process_id = id.text, .start = &start};
    TRY(process_reader_attach(&reader, err));
    TRY(collect_output(&reader, &output, err));

    const struct process_exited *end = reader.connection.frame;
    if (end->timed_out)
        tool_add_text(call, "Ended at its timeout of %ld s.", timeout_s);
    else
        tool_add_text(call, "Exit code %ld%s.", end->exit_code,
                      end->out_of_memory ? ", out of memory" : "");
    return tool_add_excerpt(call, &output);
}

static int connect_to_sandbox(struct tool_call *call, struct agent_connection *connection,
                              struct error *err)
{
    AUTO_TARGET struct target target = {0};

    TRY(target_find(call->arguments.request, call->sandbox_id.text, &target, err));
    return agent_connection_open(connection, call->arguments.request, &target, err);
}

int mcp_read_file(struct tool_call *call, struct error *err)
{
    struct place place = {tool_text(call, "path")};
    int64_t offset = tool_integer(call, "offset", 0);
    AUTO_BUFFER struct buffer data = {0};
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(connect_to_sandbox(call, &connection, err));
    TRY(transfer_read(&connection, &(struct file_read){&place, offset, EXCERPT_SIZE + 1}, &data,
                      err));
    if (memchr(data.data ?: "", '\0', data.length))
        return refuse(connection.request, err, INVALID_REQUEST,
                      "%s is not text; look at it with a command", place.path);
    if (data.length <= EXCERPT_SIZE)
        return tool_add_text(call, "%s", data.data ?: "");

    int length = (int)(EXCERPT_SIZE - text_incomplete_utf8_length(data.data, EXCERPT_SIZE));
    tool_add_text(call, "%.*s", length, data.data);
    return tool_add_text(call, "[… cut; go on from offset %ld …]", offset + length);
}

int mcp_write_file(struct tool_call *call, struct error *err)
{
    const char *content = tool_text(call, "content");
    struct place place = {tool_text(call, "path")};
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(connect_to_sandbox(call, &connection, err));
    TRY(transfer_begin_write(&connection, &(struct file_write){&place, .parents = true}, err));
    TRY(transfer_write(&connection, (struct bytes){content, strlen(content)}, err));
    TRY(agent_connection_call(&connection, MESSAGE(done), TYPE(done), err));
    return tool_add_text(call, "Wrote %zu bytes.", strlen(content));
}
