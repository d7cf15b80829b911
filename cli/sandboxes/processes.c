/* `berth ps`, `berth logs` and `berth signal`: the commands that are running in a sandbox. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/sandboxes/remote_command.h"
#include "lib/alloc.h"

#define PROCESS_HELP "PROCESS is an id from berth exec --detach, or an id or a pid from berth ps."

/* Replaces the process's list of arguments with one line of text. */
static void join_arguments(json_t *process)
{
    AUTO_BUFFER struct buffer line = {0};
    const json_t *argument;
    size_t index;

    json_array_foreach (json_object_get(process, "command"), index, argument)
        buffer_printf(&line, "%s%s", index ? " " : "", json_string_value(argument) ?: "");
    json_object_set_new(process, "command", json_text(line.data));
}

int command_ps(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {
        {"ID", "process_id"}, {"PID", "pid"}, {"USER", "user"}, {"COMMAND", "command"}, {0}};
    const struct usage usage = {
        "berth ps [OPTIONS] SANDBOX",
        "Lists the commands that were started in a sandbox and are still running, without their\n"
        "children. To list sandboxes, use berth ls.",
        .max_operands = 1};
    bool as_json = false, quiet = false;
    const struct option_row options[] = {QUIET_OPTION(quiet), JSON_OPTION(as_json), {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *processes = NULL;
    struct id id;

    if (!operands[0])
        usage_error("berth ps SANDBOX lists a sandbox's commands; to list sandboxes, use berth ls");
    table_check_format(quiet, as_json);
    TRY(sandbox_resolve(operands[0], &id, err));
    TRY(client_list(API_PATH("/sandboxes/%s/processes", id.text), &processes, err));
    for (size_t i = 0; i < json_array_size(processes) && !as_json; i++)
        join_arguments(json_array_get(processes, i));
    if (quiet)
        table_print_ids(columns, processes);
    else
        table_print(columns, processes, as_json);
    return 0;
}

/* Gives the API's path for the operands SANDBOX and PROCESS. The caller frees it. */
static int find_process(const char *const *operands, char **path, struct error *err)
{
    struct id sandbox, process;

    TRY(sandbox_resolve(operands[0], &sandbox, err));
    TRY(process_resolve(operands[1], sandbox.text, &process, err));
    *path = xasprintf("/sandboxes/%s/processes/%s", sandbox.text, process.text);
    return 0;
}

int command_logs(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {"berth logs [OPTIONS] SANDBOX PROCESS",
                                "Prints the newest output of a command that is running, or that "
                                "ended a short while ago.\n" PROCESS_HELP,
                                .min_operands = 2, .max_operands = 2};
    bool follow = false;
    const struct option_row options[] = {
        {"follow", 'f', .flag = &follow,
         .help = "Go on until the command ends, and exit with its status"},
        {0}};
    AUTO_FREE char *path = NULL;

    TRY(find_process(command_parse(invocation, &usage, options), &path, err));
    return remote_command_print_output(path, follow, &invocation->exit_status, err);
}

static int parse_signal(const char *text)
{
    const char *name = strncasecmp(text, "SIG", strlen("SIG")) == 0 ? text + strlen("SIG") : text;

    for (int number = 1; number < NSIG; number++)
        if (text_equal(text, DECIMAL(number)) ||
            (sigabbrev_np(number) && strcasecmp(name, sigabbrev_np(number)) == 0))
            return number;
    usage_error("'%s' is not a signal; give a name such as TERM or KILL, or a number", text);
}

int command_signal(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth signal [OPTIONS] SANDBOX PROCESS [SIGNAL]",
        "Sends a signal, by default TERM, to a command's process group. KILL ends every process\n"
        "that the command has started.\n" PROCESS_HELP,
        .min_operands = 2, .max_operands = 3};
    const char *const *operands = command_parse(invocation, &usage, NULL);
    int number = parse_signal(operands[2] ?: "TERM");
    AUTO_FREE char *path = NULL;

    TRY(find_process(operands, &path, err));
    if (number == SIGKILL)
        return client_call((struct api_request){"POST", API_PATH("%s:kill", path)}, err);
    return client_call((struct api_request){"POST", API_PATH("%s:signal", path),
                                            json_pack("{s:i}", "signal", number)},
                       err);
}
