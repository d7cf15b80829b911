/* `berth completion`: prints a shell's completion script. */
#include "cli/commands.h"
#include "lib/embedded.h"
#include "lib/text.h"

extern const struct embedded_file completion_scripts[];

int command_completion(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth completion bash|zsh|fish",
        "Prints the script that completes commands, options and the names of sandboxes. An\n"
        "installation has these scripts already.",
        .min_operands = 1, .max_operands = 1, .verbs = TEXTS("bash", "zsh", "fish")};
    const char *shell =
        options_parse(&usage, (struct option_row[]){{0}}, invocation->argc, invocation->argv)[0];

    for (const struct embedded_file *script = completion_scripts; script->name; script++)
        if (text_equal(text_after(script->name, "berth."), shell))
            fputs(script->data, stdout);
    return fflush(stdout) != 0 ? fail_errno(err, "write") : 0;
}
