/* `berth shell`: connects the local terminal to a shell in a sandbox. */
#include "cli/client/lookup.h"
#include "cli/commands.h"
#include "cli/sandboxes/terminal.h"

int command_shell(struct invocation *invocation, struct error *err)
{
    const char *user = NULL;
    const struct usage usage = {"berth shell [OPTIONS] SANDBOX",
                                "Opens a shell in a sandbox, and exits with its status.",
                                .min_operands = 1, .max_operands = 1};
    const struct option_row options[] = {
        {"user", 'u', "USER", "Open the shell as this user", .value = &user}, {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    struct id id;

    if (!isatty(STDIN_FILENO))
        usage_error("a shell needs a terminal; berth exec takes input from a pipe or a file");
    TRY(sandbox_resolve(operands[0], &id, err));

    json_t *request = json_pack("{s:[s,s,s],s:o}", "command", "/bin/sh", "-c",
                                "exec \"${SHELL:-/bin/sh}\" -l", "user", json_text(user));
    return terminal_run(id.text, request, &invocation->exit_status, err);
}
