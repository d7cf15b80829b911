/* `berth run` and `berth exec`: run a command in a temporary sandbox, or in an existing one. */
#include <pthread.h>

#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/client/env_file.h"
#include "cli/client/lookup.h"
#include "cli/client/network.h"
#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/repo/create.h"
#include "cli/sandboxes/remote_command.h"
#include "cli/sandboxes/terminal.h"
#include "lib/async/fiber.h"
#include "schemas/timer_action.h"

/* If `berth run` is killed, its sandbox is deleted after this long. */
#define DEFAULT_IDLE_TIMEOUT "1m"
#define RENEWALS_PER_TIMEOUT 4

/* As in a shell. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

#define STREAMS_HELP \
    "Standard input is forwarded unless it is a terminal. The exit status is the command's,\n" \
    "127 if it is not found, 126 if it cannot be run, or 125 if Berth itself failed."

struct renewal {
    struct id sandbox_id;
    const char *timeout;
};

struct process_options {
    const char *user, *cwd, *timeout;
    struct list env, env_files;
    bool interactive, terminal;
};

/* clang-format off */
#define PROCESS_OPTIONS(process) \
    {"user", 'u', "USER", "Run the command as this user", .value = &(process).user}, \
    {"cwd", 'w', "DIR", "Working directory; the repository or the user's home by default", .value = &(process).cwd, .synonym = "workdir"}, \
    {"timeout", 0, "TIME", "Kill the command after this long, such as 30s", .value = &(process).timeout}, \
    ENV_OPTION((process).env), \
    ENV_FILE_OPTION((process).env_files), \
    {"interactive", 'i', .flag = &(process).interactive, .help = "Forward standard input even if it is a terminal"}
/* clang-format on */

static int make_request(const char *const *argv, struct process_options *process, json_t **request,
                        struct error *err)
{
    if (process->terminal && !isatty(STDIN_FILENO))
        usage_error("--tty needs a terminal as standard input; leave it out for a pipe or a file");
    TRY(env_files_prepend(&process->env_files, &process->env, err));

    json_t *command = json_array();
    for (; *argv; argv++)
        json_array_append_new(command, json_text_base64(*argv));
    *request = json_pack("{s:o,s:o,s:o,s:o}", "command_base64", command, "env_base64",
                         pairs_to_object(&process->env, json_text_base64), "user",
                         json_text(process->user), "timeout", json_text(process->timeout));
    client_set_bytes(*request, "cwd", process->cwd);
    if (process->interactive && !process->terminal)
        json_object_set_new(*request, "keep_stdin_open", json_true());
    return 0;
}

/*
 * Keeps the sandbox from becoming idle. It runs in a thread that is never joined. The command's
 * output stream also counts as activity, but the API closes a stream that is not being read, as
 * happens when our output goes to a pager.
 */
static void *renew_idle_timeout(void *argument)
{
    const struct renewal *renewal = argument;
    struct error err;
    int64_t timeout_ms;

    /* The API has already accepted this text. */
    if (duration_parse(renewal->timeout, &timeout_ms) < 0)
        return NULL;
    for (;;) {
        fiber_sleep(timeout_ms / RENEWALS_PER_TIMEOUT);
        if (client_call((struct api_request){"POST",
                                             API_PATH("/sandboxes/%s:set_timeout",
                                                      renewal->sandbox_id.text),
                                             json_pack("{s:s}", "timeout", renewal->timeout)},
                        &err) == -ENOENT)
            return NULL;
    }
}

/* Turns a failure to start the guest's program into an exit status. Other results pass through. */
static int exit_as_a_shell(int result, int *exit_status, struct error *err)
{
    /* The API's messages start with the field that is at fault. */
    const char *cause = result < 0 ? text_after(err->message, "command: cannot run ") : NULL;
    struct error shown;

    if (!cause)
        return result;
    error_set(&shown, err->code, "cannot run %s", cause);
    print_cause(&shown);
    *exit_status = result == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    return 0;
}

/*
 * Takes `request`. If the command fails, this also says what the network policy denied. `reference`
 * is as for sandbox_report_denials.
 */
static int run_command(const char *sandbox_id, const char *reference, json_t *request,
                       bool on_terminal, int *exit_status, struct error *err)
{
    int64_t started_at = now_ms();
    int result = on_terminal ? terminal_run(sandbox_id, request, exit_status, err)
                             : remote_command_run(sandbox_id, request, exit_status, err);

    if (result == 0 && *exit_status != 0)
        sandbox_report_denials(sandbox_id, reference, started_at);
    return exit_as_a_shell(result, exit_status, err);
}

static int start_renewing(const char *sandbox_id, const char *idle_timeout, struct error *err)
{
    static struct renewal renewal;
    pthread_t renewer;

    renewal = (struct renewal){id_copy(sandbox_id), idle_timeout};
    errno = pthread_create(&renewer, NULL, renew_idle_timeout, &renewal);
    return errno != 0 ? fail_errno(err, "start a thread") : 0;
}

int command_run(struct invocation *invocation, struct error *err)
{
    static struct create_options create;
    static struct process_options process;
    const char *repo = NULL;
    const struct usage usage = {
        "berth run [OPTIONS] [--] COMMAND [ARGUMENT...]",
        "Runs a command in a new sandbox, and then deletes the sandbox. If berth is killed, the\n"
        "sandbox is deleted after --idle-timeout, which for this command is " DEFAULT_IDLE_TIMEOUT
        " by default.\n" STREAMS_HELP,
        .max_operands = UNLIMITED_OPERANDS, .options_end_after = 1};
    const struct option_row options[] = {
        CREATE_OPTIONS(create),
        REPO_OPTION(repo),
        PROCESS_OPTIONS(process),
        {"tty", .flag = &process.terminal, .aliases = TEXTS("-it", "-ti"),
         .help = "Give the command a terminal; also -it"},
        {0},
    };
    const char *const *command = command_parse(invocation, &usage, options);
    json_auto_t *request = NULL;
    struct error cleanup_error;
    struct id id;

    if (!*command && create.template)
        usage_error(
            "there is no command to run, as -t took '%s' for a template; for a terminal, use -it",
            create.template);
    if (!*command)
        usage_error("too few arguments; usage: %s", usage.synopsis);
    TRY(make_request(command, &process, &request, err));
    create.idle_timeout = create.idle_timeout ?: DEFAULT_IDLE_TIMEOUT;
    create.idle_action = timer_action_name(TIMER_ACTION_DELETE);
    client_catch_signals();
    TRY(repo_create_sandbox(&create, repo, &id, err));

    int result = start_renewing(id.text, create.idle_timeout, err);
    if (result == 0)
        result = run_command(id.text, NULL, json_incref(request), process.terminal,
                             &invocation->exit_status, err);

    /* A name is in use until its sandbox is gone, and the next command may want it. */
    int deleted = (create.name ? client_run_operation : client_call)(
        (struct api_request){"DELETE", API_PATH("/sandboxes/%s", id.text)}, &cleanup_error);
    if (deleted < 0 && deleted != -ENOENT)
        fprintf(stderr, "berth: %s was not deleted: %s\n", id.text, cleanup_error.message);
    return result;
}

/* Takes `request`. */
static int start_detached(const char *sandbox_id, json_t *request, struct error *err)
{
    struct id process_id;

    TRY(remote_command_detach(sandbox_id, request, &process_id, err));
    puts(process_id.text);
    return 0;
}

int command_exec(struct invocation *invocation, struct error *err)
{
    static struct process_options process;
    bool detach = false;
    const struct usage usage = {"berth exec [OPTIONS] SANDBOX [--] COMMAND [ARGUMENT...]",
                                "Runs a command in a sandbox.\n" STREAMS_HELP, .min_operands = 2,
                                .max_operands = UNLIMITED_OPERANDS, .options_end_after = 2};
    const struct option_row options[] = {
        PROCESS_OPTIONS(process),
        {"tty", 't', .flag = &process.terminal, .help = "Give the command a terminal"},
        {"detach", 'd', .flag = &detach,
         .help = "Leave the command running, and print its id; see berth logs"},
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *request = NULL;
    struct id id;

    if (detach && (process.interactive || process.terminal))
        usage_error("a detached command has no input, so --detach cannot go with -i or -t");
    TRY(make_request(operands + 1, &process, &request, err));
    TRY(sandbox_resolve(operands[0], &id, err));
    if (detach)
        return exit_as_a_shell(start_detached(id.text, TAKE(request), err),
                               &invocation->exit_status, err);
    client_catch_signals();
    return run_command(id.text, operands[0], TAKE(request), process.terminal,
                       &invocation->exit_status, err);
}
