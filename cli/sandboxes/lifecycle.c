/* `berth pause`, `suspend`, `wake`, `stop`, `kill` and `start`. */
#include <string.h>

#include "cli/client/lookup.h"
#include "cli/client/progress.h"
#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "lib/alloc.h"

/* Runs the API action that has the command's name. */
static int run_action(const struct invocation *invocation, const char *reference, struct error *err)
{
    struct id id;

    TRY(sandbox_resolve(reference, &id, err));
    if (sandbox_run_action(id.text, invocation->argv[0], NULL, NULL, err) == 0)
        return 0;
    if (strstr(err->message, "does not apply to a sandbox that is stopped"))
        return fail(err, EINVAL, "%s is stopped; boot it with berth start %s", reference,
                    reference);
    return fail_context(err, "%s", reference);
}

/* Whoever types `berth kill SANDBOX PID` does not want to lose the sandbox's VM. */
static int check_all_are_sandboxes(const char *const *references, struct error *err)
{
    for (; *references; references++) {
        struct id id;
        int result = sandbox_resolve(*references, &id, err);

        if (result == -ENOENT)
            return fail(
                err, ENOENT,
                "there is no sandbox '%s', so none was killed; to end a command, use berth signal",
                *references);
        TRY(result);
    }
    return 0;
}

static int run_action_on_each(const char *summary, struct invocation *invocation, struct error *err)
{
    const char *verb = invocation->argv[0];
    AUTO_FREE char *synopsis = xasprintf("berth %s [OPTIONS] SANDBOX...", verb);
    AUTO_FREE char *label = xasprintf("Waiting for the %s", verb);
    const struct usage usage = {synopsis, summary, .min_operands = 1,
                                .max_operands = UNLIMITED_OPERANDS};
    const char *const *references = command_parse(invocation, &usage, NULL);

    for (const char *const *reference = references; *reference; reference++)
        if (id_is_valid(*reference, "proc_"))
            usage_error("berth %s acts on whole sandboxes; for a command, use berth signal", verb);
    if (text_equal(verb, "kill"))
        TRY(check_all_are_sandboxes(references + 1, err));

    SHOW_PROGRESS(label);
    command_run_on_each(invocation, references, run_action);
    return 0;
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
