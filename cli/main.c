/* The `berth` command. */
#include <signal.h>
#include <string.h>

#include "cli/commands.h"
#include "lib/service/options.h"
#include "lib/text.h"

static const struct command {
    const char *name, *summary;
    int (*run)(int argc, char **argv, struct error *err);
} commands[] = {
    {"run", "Run a command in a new sandbox, and delete that", command_run},
    {"create", "Create a sandbox", command_create},
    {"ls", "List sandboxes", command_ls},
    {"exec", "Run a command in a sandbox", command_exec},
    {"shell", "Open a terminal in a sandbox", command_shell},
    {"forward", "Forward a local port to a sandbox", command_forward},
    {"expose", "Give a sandbox's HTTP port a URL", command_expose},
    {"cp", "Copy files into or out of a sandbox", command_cp},
    {"rm", "Delete sandboxes", command_rm},
    {"pause", "Stop sandboxes' CPUs", command_pause},
    {"suspend", "Store sandboxes whole, and free their VMs", command_suspend},
    {"wake", "Let paused or suspended sandboxes run on", command_wake},
    {"stop", "Store sandboxes' disks, and free their VMs", command_stop},
    {"kill", "Stop sandboxes whose guests do not answer", command_kill},
    {"start", "Boot stopped sandboxes", command_start},
    {"checkpoint", "Take a snapshot of a sandbox", command_checkpoint},
    {"rollback", "Set a sandbox back to a snapshot", command_rollback},
    {"fork", "Make live copies of a sandbox", command_fork},
    {"log", "Draw the tree of checkpoints and forks", command_log},
    {"snapshots", "List snapshots", command_snapshots},
    {"forget", "Delete snapshots", command_forget},
    {"update", "Change a sandbox's metadata, policies or size", command_update},
    {"stats", "Print what a sandbox uses", command_stats},
    {"diff", "List the files that differ between two snapshots", command_diff},
    {"peek", "Print a file or list a directory in a snapshot", command_peek},
    {"restore", "Bring files back from a snapshot", command_restore},
    {"template", "Build, list and delete templates", command_template},
    {"pool", "Keep VMs ready for quick creates", command_pool},
    {"secret", "Store, list and delete secrets", command_secret},
    {"egress", "List what a sandbox has tried to reach", command_egress},
    {"open", "Sign in to the console, in a browser", command_open},
    {"mcp", "Give sandboxes to an agent, by MCP on standard input and output", command_mcp},
    {"events", "Follow or replay events", command_events},
    {"trace", "Draw which service took how long in an operation", command_trace},
    {"node", "List, drain and open nodes", command_node},
    {"org", "List and make organizations, and set their limits", command_org},
    {"key", "List, make and revoke API keys", command_key},
    {"cluster", "Make the settings of a cluster and its nodes", command_cluster},
    {"up", "Start the local stack (as root)", command_up},
    {"down", "Stop the local stack (as root)", command_down},
    {"env", "Print the variables that clients need", command_env},
    {"refresh", "Update the guest kernel and the built-in templates (as root)", command_refresh},
    {"doctor", "Check this host and the stack", command_doctor},
    {"bench", "Measure a stack", command_bench},
};

static int print_help(FILE *out, int status)
{
    fprintf(
        out,
        "Usage: berth COMMAND [OPTIONS]\n\nA microVM for each task of an AI agent.\n\nCommands:\n");
    for (size_t i = 0; i < COUNT(commands); i++)
        fprintf(out, "  %-11s %s\n", commands[i].name, commands[i].summary);
    fprintf(out, "\nSee berth COMMAND --help.\n");
    return status;
}

/* A message may quote a guest. */
static void print_failure(char *message)
{
    fputs("berth: ", stderr);
    for (char *line; (line = strsep(&message, "\n"));) {
        AUTO_FREE char *safe = text_printable(line);

        fprintf(stderr, "%s\n", safe);
    }
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* A command ends soon, and may do so from inside a scope that has memory to release. */
int __lsan_is_turned_off(void)
{
    return true;
}
#endif

int main(int argc, char **argv)
{
    struct error err;

    if (argc < 2)
        return print_help(stderr, EXIT_USAGE);
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help"))
        return print_help(stdout, EXIT_SUCCESS);
    if (text_equal(argv[1], "--version"))
        return puts("berth " BERTH_VERSION) < 0;

    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT(commands); i++) {
        if (!text_equal(argv[1], commands[i].name))
            continue;

        int status = commands[i].run(argc - 1, argv + 1, &err);
        if (status < 0)
            print_failure(err.message);
        return status < 0 ? EXIT_BERTH_FAILED : status;
    }
    usage_error("there is no command '%s'; see berth --help", argv[1]);
}
