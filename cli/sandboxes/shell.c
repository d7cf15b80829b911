/* `berth shell`: connects the local terminal to a shell in a sandbox. */
#include "cli/client/client.h"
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
    json_auto_t *session = NULL;
    struct error cleanup_error;
    struct id id;

    if (!isatty(STDIN_FILENO))
        usage_error("a shell needs a terminal; berth exec takes input from a pipe or a file");
    TRY(sandbox_resolve(operands[0], &id, err));

    json_t *body = json_pack("{s:[s,s,s],s:o,s:o}", "command", "/bin/sh", "-c",
                             "exec \"${SHELL:-/bin/sh}\" -l", "size", terminal_size(), "user",
                             json_text(user));
    TRY(client_call((struct api_request){"POST",
                                         API_PATH("/sandboxes/%s/terminal-sessions", id.text), body,
                                         .reply = &session},
                    err));

    struct terminal_end end;
    int result = terminal_attach(session, &end, err);
    /*
     * The session is ended only if we disconnected. A shell that exited by itself may have left
     * programs running on purpose.
     */
    if (end.disconnected &&
        client_call((struct api_request){"DELETE", API_PATH("/sandboxes/%s/sessions/%s", id.text,
                                                            json_get_text(session, "id"))},
                    &cleanup_error) < 0)
        fprintf(stderr, "berth: the shell is still running: %s\n", cleanup_error.message);
    invocation->exit_status = end.exit_status;
    return result;
}
