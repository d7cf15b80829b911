/* `berth agent`: hands a repository to a coding agent, and brings its work back as a branch. */
#include "cli/agent/attempts.h"
#include "cli/client/network.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/repo/pull.h"
#include "lib/alloc.h"
#include "lib/clock.h"

/* As many as one fork makes. */
#define MAX_ATTEMPTS 100

struct task {
    const char *prompt; /* NULL for a terminal */
    int64_t attempts;   /* 0 to work in the sandbox itself */
};

static int list_agents(bool as_json, struct error *err)
{
    static const struct column columns[] = {{"AGENT", "name"},
                                            {"DESCRIPTION", "description"},
                                            {"KEY", "key"},
                                            {"SOURCE", "source"},
                                            {0}};
    json_auto_t *rows = NULL;

    TRY(definitions_list(&rows, err));
    table_print(columns, rows, as_json);
    return 0;
}

static int take_checkpoint(const struct agent_run *run, struct id *snapshot, struct error *err)
{
    json_auto_t *result = NULL;

    TRY(sandbox_run_action(run->sandbox_id.text, "checkpoint", json_object(), &result, err));
    *snapshot = id_copy(json_get_text(result, "snapshot_id"));
    return 0;
}

static int pull(const struct workspace *workspace, const struct agent_run *run, struct error *err)
{
    AUTO_PULL_RESULT struct pull_result pulled = {0};

    client_caught_signal = 0;
    client_catch_signals();
    if (repo_pull(workspace->repository->top, run->sandbox_id.text, NULL, &pulled, err) < 0)
        return fail_context(err, "the work is still in the sandbox, for berth pull %s", run->name);
    fputs(pulled.summary, stdout);
    return 0;
}

static int run_and_pull(const struct workspace *workspace, const char *prompt,
                        struct agent_run *run, struct error *err)
{
    bool uses_terminal = run->has_terminal || (!run->prompt && !prompt);
    int64_t started_at = now_ms();
    int result = uses_terminal ? agent_run_in_terminal(workspace->agent, run, err)
                               : agent_run_with_prompt(workspace->agent, prompt, false, run, err);

    if (run->exited && run->exit_status != 0)
        sandbox_report_denials(run->sandbox_id.text, run->name, started_at);
    if (run->exited) {
        TRY(pull(workspace, run, err));
        return result;
    }
    if (*run->process_id.text)
        fprintf(stderr, "Disconnected from %s. To return, run berth agent %s --name %s\n",
                run->name, workspace->agent->reference, run->name);
    return result;
}

/* An earlier run must be seen to its end before another begins. */
static int check_return(const struct workspace *workspace, const struct task *task,
                        const struct agent_run *run, struct error *err)
{
    bool is_running = *run->process_id.text;

    if (task->prompt && (task->attempts || !text_equal(task->prompt, run->prompt)))
        return fail(err, EBUSY,
                    "%s %s in %s\n"
                    "Leave out the prompt to return to it, or make another sandbox with --name.",
                    workspace->agent->name,
                    is_running ? "is still running" : "has finished an earlier prompt", run->name);
    if (!is_running)
        fprintf(stderr, "This run ended while you were away.\n");
    return 0;
}

static int work(const struct workspace *workspace, const struct task *task, struct agent_run *run,
                int *exit_status, struct error *err)
{
    struct id snapshot = {0};

    TRY(workspace_find(workspace, run, err));
    if (!task->prompt && !run->prompt && !isatty(STDIN_FILENO))
        usage_error("without a terminal, the agent needs a prompt, after --");
    if (run->has_terminal || run->prompt) {
        TRY(check_return(workspace, task, run, err));
    } else {
        TRY(workspace_prepare(workspace, run, err));
        TRY(take_checkpoint(run, &snapshot, err));
    }
    if (client_caught_signal)
        return fail(err, EINTR, "interrupted");
    if (task->attempts)
        return attempts_run(workspace, run, snapshot.text, task->prompt, task->attempts,
                            exit_status, err);

    int result = run_and_pull(workspace, task->prompt, run, err);
    fflush(stdout);
    if (*snapshot.text && run->exited)
        fprintf(stderr, "To undo this run in the sandbox: berth rollback %s %s\n", run->name,
                snapshot.text);
    *exit_status = run->exit_status;
    return result;
}

int command_agent(struct invocation *invocation, struct error *err)
{
    static struct create_options create;
    const char *directory = ".", *count = NULL;
    bool reinstall = false;
    const struct usage usage = {
        "berth agent [OPTIONS] [AGENT [-- PROMPT...]]",
        "Runs a coding agent on a copy of this repository, in a terminal or with a prompt, and\n"
        "pulls its work to a branch when it exits. Run it again to return to the same sandbox and\n"
        "conversation. AGENT is a name or a JSON file. Without one, this lists the agents.",
        .max_operands = UNLIMITED_OPERANDS};
    bool as_json = false;
    /* clang-format off */
    const struct option_row options[] = {
        {"count", 'n', "N", "Give the prompt to this many copies of the sandbox", .value = &count},
        {"repo", 0, "DIR", "The repository, if it is not the current one", .value = &directory},
        {"name", 0, "NAME", "Use or create the sandbox with this name", .value = &create.name},
        {"template", 't', "NAME", "Install the agent on this template; base by default", .value = &create.template},
        {"reinstall", .flag = &reinstall, .help = "Install the agent again, to get its newest version"},
        LIFETIME_OPTIONS(create),
        SIZE_OPTIONS(create),
        NETWORK_OPTIONS(create.allow, create.secrets),
        ENV_OPTION(create.env),
        JSON_OPTION(as_json),
        {0},
    };
    /* clang-format on */
    const char *const *operands = command_parse(invocation, &usage, options);
    AUTO_BUFFER struct buffer prompt = {0};

    if (operands[0] ? as_json : invocation->argc > 1 + as_json)
        usage_error("--json is for the list of agents, and every other option needs an AGENT");
    if (!operands[0])
        return list_agents(as_json, err);
    for (const char *const *word = operands + 1; *word; word++)
        buffer_printf(&prompt, "%s%s", prompt.length ? " " : "", *word);

    struct task task = {prompt.data};
    if (task.prompt && !*task.prompt)
        usage_error("the prompt is empty");
    if (count && !text_to_integer(count, 1, MAX_ATTEMPTS, &task.attempts))
        usage_error("--count must be from 1 to %d, not '%s'", MAX_ATTEMPTS, count);
    if (count && !task.prompt)
        usage_error("--count needs a prompt, after --");

    AUTO_DEFINITION struct definition agent = {0};
    AUTO_REPOSITORIES struct list repositories = {0};
    TRY(definition_load(operands[0], &agent, err));
    agent.reference = operands[0];
    TRY(repositories_open(directory, &repositories, err));

    const struct workspace workspace = {&agent, repositories.items[0], &create, reinstall};
    struct agent_run run = {.env = &create.env};
    client_catch_signals();

    int result = work(&workspace, &task, &run, &invocation->exit_status, err);
    free(run.name);
    free(run.prompt);
    return result;
}
