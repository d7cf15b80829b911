/* `berth pause`, `suspend`, `wake`, `stop`, `kill` and `start`. */
#include "cli/client/lookup.h"
#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "lib/alloc.h"

static int run_action(const char *reference, const char *verb, struct error *err)
{
    struct id id;

    TRY(sandbox_resolve(reference, &id, err));
    return sandbox_run_action(id.text, verb, NULL, NULL, err);
}

/* Runs the API action that has the command's name. A failure does not skip the other sandboxes. */
static int run_action_on_each(const char *summary, struct invocation *invocation, struct error *err)
{
    const char *verb = invocation->argv[0];
    AUTO_FREE char *synopsis = xasprintf("berth %s [OPTIONS] SANDBOX...", verb);
    const struct usage usage = {synopsis, summary, .min_operands = 1,
                                .max_operands = UNLIMITED_OPERANDS};
    const char *const *references = command_parse(invocation, &usage, NULL);
    AUTO_BUFFER struct buffer failures = {0};

    /* Whoever types `berth kill SANDBOX PROCESS` does not want to lose the sandbox's VM. */
    for (const char *const *reference = references; *reference; reference++)
        if (id_is_valid(*reference, "proc_"))
            usage_error("berth %s acts on whole sandboxes; for a command, use berth signal", verb);
    for (const char *const *reference = references; *reference; reference++)
        if (run_action(*reference, verb, err) < 0)
            buffer_printf(&failures, "%s%s: %s", failures.length ? "\n" : "", *reference,
                          err->message);
    return failures.length ? fail(err, err->code, "%s", failures.data) : 0;
}

int command_pause(struct invocation *invocation, struct error *err)
{
    return run_action_on_each(
        "Pauses sandboxes. Their CPUs stop, and their memory stays on the node.", invocation, err);
}

int command_suspend(struct invocation *invocation, struct error *err)
{
    return run_action_on_each("Saves sandboxes' memory and disks, and frees their VMs.", invocation,
                              err);
}

int command_wake(struct invocation *invocation, struct error *err)
{
    return run_action_on_each("Resumes paused or suspended sandboxes, with their processes intact.",
                              invocation, err);
}

int command_stop(struct invocation *invocation, struct error *err)
{
    return run_action_on_each("Saves sandboxes' disks, and ends their processes and VMs.",
                              invocation, err);
}

int command_kill(struct invocation *invocation, struct error *err)
{
    return run_action_on_each("Stops sandboxes, even if their guests do not flush their files.",
                              invocation, err);
}

int command_start(struct invocation *invocation, struct error *err)
{
    return run_action_on_each(
        "Boots sandboxes from their disks. A suspended sandbox loses its processes.", invocation,
        err);
}
