/* `berth push` and `berth pull`. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/progress.h"
#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "cli/repo/pull.h"
#include "cli/repo/push.h"

#define DIRECTORY_OPTION(directory) \
    {"repo", 0, "DIR", "The repository, if it is not the current one", .value = &(directory)}

int command_push(struct invocation *invocation, struct error *err)
{
    const char *directory = ".";
    bool force = false;
    const struct usage usage = {
        "berth push [OPTIONS] SANDBOX",
        "Sends this repository's new commits, uncommitted changes and untracked files to a\n"
        "sandbox. It changes nothing if that would overwrite the sandbox's own work.",
        .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        DIRECTORY_OPTION(directory),
        {"force", .flag = &force, .help = "Discard the sandbox's own commits and changes"},
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    struct id id;

    TRY(sandbox_resolve(operands[0], &id, err));
    TRY(sandbox_wake_if_needed(id.text, err));
    client_catch_signals();

    SHOW_PROGRESS("Pushing");
    return repo_push(directory, id.text, force, err);
}

int command_pull(struct invocation *invocation, struct error *err)
{
    const char *directory = ".";
    struct pull_options pull = {0};
    const struct usage usage = {
        "berth pull [OPTIONS] SANDBOX",
        "Writes a sandbox's commits and uncommitted changes to the branch berth/SANDBOX of this\n"
        "repository. Your files, your index and your other branches stay as they are.",
        .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        DIRECTORY_OPTION(directory),
        {"branch", 'b', "NAME", "Write this branch instead", .value = &pull.branch},
        {"allow-ignored", .flag = &pull.allow_ignored,
         .help = "Pull even if a merge would overwrite your ignored files"},
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    AUTO_PULL_RESULT struct pull_result result = {0};
    struct id id;

    TRY(sandbox_resolve(operands[0], &id, err));
    client_catch_signals();
    {
        SHOW_PROGRESS("Pulling");
        TRY(repo_pull(directory, id.text, &pull, &result, err));
    }
    fputs(result.summary, stdout);
    return 0;
}
