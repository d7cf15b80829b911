#include "cli/agent/attempts.h"

#include <pthread.h>

#include "cli/client/table.h"
#include "cli/repo/pull.h"
#include "lib/alloc.h"

/* A finished attempt is suspended after this long, and gives its memory back. */
#define FINISHED_IDLE_TIMEOUT "5m"

struct attempt {
    const struct definition *agent;
    const char *prompt;
    struct agent_run *run;
    pthread_t thread;
    bool has_thread;
    struct error err; /* its code is 0 if nothing failed */
};

static void *run_attempt(void *argument)
{
    struct attempt *attempt = argument;

    if (agent_run_with_prompt(attempt->agent, attempt->prompt, true, attempt->run, &attempt->err) ==
        0)
        attempt->err.code = 0;
    api_client_disconnect();
    return NULL;
}

static int pull_attempt(const struct workspace *workspace, const struct agent_run *run,
                        struct pull_result *pulled, struct error *err)
{
    TRY(repo_pull(workspace->repository->top, run->sandbox_id.text, NULL, pulled, err));
    if (workspace->create->idle_timeout)
        return 0;
    return client_call(
        (struct api_request){"POST", API_PATH("/sandboxes/%s:set_timeout", run->sandbox_id.text),
                             json_pack("{s:s}", "timeout", FINISHED_IDLE_TIMEOUT)},
        err);
}

/* Returns a new row for the table. */
static json_t *finish(const struct workspace *workspace, struct attempt *attempt)
{
    const struct agent_run *run = attempt->run;
    AUTO_PULL_RESULT struct pull_result pulled = {0};
    struct error err;

    if (run->exited && pull_attempt(workspace, run, &pulled, &err) < 0)
        attempt->err = err;
    if (attempt->err.code) {
        error_prefix(&attempt->err, "%s", run->name);
        print_cause(&attempt->err);
    }
    return json_pack("{s:s,s:s?,s:o*,s:s}", "sandbox", run->name, "branch", pulled.branch, "exit",
                     run->exited ? json_integer(run->exit_status) : NULL, "changes",
                     pulled.changes ?: "not pulled");
}

static int run_side_by_side(const struct workspace *workspace, struct attempt *attempts,
                            size_t count, int *exit_status, struct error *err)
{
    static const struct column columns[] = {{"SANDBOX", "sandbox"},
                                            {"BRANCH", "branch"},
                                            {"EXIT", "exit"},
                                            {"CHANGES", "changes"},
                                            {0}};
    json_auto_t *rows = json_array();
    size_t unfinished = 0;

    for (struct attempt *each = attempts; each < attempts + count; each++) {
        int code = pthread_create(&each->thread, NULL, run_attempt, each);

        each->has_thread = code == 0;
        if (code != 0)
            error_set_errno(&each->err, code, "start a thread");
    }
    for (struct attempt *each = attempts; each < attempts + count; each++)
        if (each->has_thread)
            pthread_join(each->thread, NULL);

    /* Ctrl-C has ended the agents, and what they did is still pulled. */
    if (client_caught_signal == SIGINT)
        client_caught_signal = 0;
    *exit_status = attempts->run->exit_status;
    for (struct attempt *each = attempts; each < attempts + count; each++) {
        json_array_append_new(rows, finish(workspace, each));
        unfinished += each->err.code || !each->run->exited;
        if (each->run->exited && each->run->exit_status == 0)
            *exit_status = 0;
    }
    table_print(columns, rows, false);
    if (unfinished == 0)
        return 0;
    return fail(err, EIO,
                "%zu of %zu attempts did not finish here\n"
                "To return to one, run berth agent %s --name SANDBOX",
                unfinished, count, workspace->agent->reference);
}

int attempts_run(const struct workspace *workspace, const struct agent_run *parent,
                 const char *snapshot_id, const char *prompt, size_t count, int *exit_status,
                 struct error *err)
{
    AUTO_FREE struct agent_run *runs = xcalloc(count, sizeof(*runs));
    AUTO_FREE struct attempt *attempts = xcalloc(count, sizeof(*attempts));
    int result = workspace_fork(workspace, parent, snapshot_id, runs, count, err);

    for (size_t i = 0; i < count; i++)
        attempts[i] = (struct attempt){workspace->agent, prompt, &runs[i]};
    if (result == 0)
        result = run_side_by_side(workspace, attempts, count, exit_status, err);
    for (size_t i = 0; i < count; i++)
        free(runs[i].name);
    return result;
}
