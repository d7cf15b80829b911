/* The `berth` program: its table of commands, and how their results become an exit status. */
#include <signal.h>

#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/service/options.h"
#include "lib/text.h"

/* As with env(1), this differs from the statuses that programs commonly exit with. */
#define EXIT_BERTH_FAILED 125

static const struct command commands[] = {
    {"run", "Run a command in a temporary sandbox", command_run},
    {"agent", "Hand this repository to a coding agent, and get a branch back", command_agent},
    {"create", "Create a sandbox", command_create},
    {"ls", "List sandboxes", command_ls},
    {"inspect", "Print sandboxes or snapshots as JSON", command_inspect},
    {"exec", "Run a command in a sandbox", command_exec},
    {"ps", "List the commands that are running in a sandbox", command_ps},
    {"logs", "Print a detached command's output", command_logs},
    {"signal", "End a command, or send it another signal", command_signal},
    {"shell", "Open a terminal in a sandbox", command_shell},
    {"ssh", "Log in to a sandbox over SSH", command_ssh},
    {"ssh-config", "Let ssh, scp, rsync, git and editors reach sandboxes", command_ssh_config},
    {"forward", "Forward a local port to a sandbox", command_forward},
    {"expose", "Give a sandbox's HTTP port a URL", command_expose},
    {"cp", "Copy files into or out of a sandbox", command_cp},
    {"push", "Send a git repository's changes to a sandbox", command_push},
    {"pull", "Bring a sandbox's work back as a git branch", command_pull},
    {"rm", "Delete sandboxes", command_rm},
    {"pause", "Pause sandboxes, keeping them in memory", command_pause},
    {"suspend", "Save sandboxes' memory and disks, and free their VMs", command_suspend},
    {"wake", "Resume paused or suspended sandboxes", command_wake},
    {"stop", "Save sandboxes' disks, and shut down their VMs", command_stop},
    {"kill", "Stop sandboxes whose guests do not respond", command_kill},
    {"start", "Boot stopped sandboxes", command_start},
    {"checkpoint", "Take a snapshot of a sandbox", command_checkpoint},
    {"rollback", "Roll a sandbox back to a snapshot", command_rollback},
    {"fork", "Make live copies of a sandbox", command_fork},
    {"log", "Show the tree of checkpoints and forks", command_log},
    {"snapshots", "List snapshots", command_snapshots},
    {"forget", "Delete snapshots", command_forget},
    {"update", "Change a sandbox's metadata, policies or size", command_update},
    {"stats", "Show a sandbox's CPU, memory and network use", command_stats},
    {"df", "Show what takes up space", command_df},
    {"diff", "Show what differs between snapshots or sandboxes", command_diff},
    {"peek", "Print a file or list a directory in a snapshot", command_peek},
    {"restore", "Restore files from a snapshot", command_restore},
    {"template", "Build, list and delete templates", command_template},
    {"pool", "Keep warm VMs ready, so that sandboxes start faster", command_pool},
    {"secret", "Store, list and delete secrets", command_secret},
    {"allow", "Let a sandbox reach more hosts", command_allow},
    {"deny", "Stop a sandbox from reaching hosts", command_deny},
    {"hosts", "Keep named lists of hosts to allow", command_hosts},
    {"egress", "List a sandbox's outbound connections", command_egress},
    {"open", "Sign in to the console, in a browser", command_open},
    {"mcp", "Serve MCP to an agent on standard input and output", command_mcp},
    {"events", "Follow or replay events", command_events},
    {"trace", "Show how long each service took in an operation", command_trace},
    {"node", "List, drain and open nodes", command_node},
    {"org", "List and create organizations, and set their limits", command_org},
    {"key", "List, create and revoke API keys", command_key},
    {"cluster", "Generate the settings of a cluster and its nodes", command_cluster},
    {"up", "Start the local stack (as root)", command_up},
    {"down", "Stop the local stack (as root)", command_down},
    {"env", "Print the environment variables that clients need", command_env},
    {"refresh", "Update the guest kernel and the built-in templates (as root)", command_refresh},
    {"doctor", "Check this host and the stack", command_doctor},
    {"bench", "Run benchmarks against a stack", command_bench},
    {0},
};

static void print_help(FILE *out)
{
    command_print_help(out, "berth", "A microVM for each task of an AI agent.", commands);
}

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* Leak checks are off, because a usage error exits without releasing memory. */
int __lsan_is_turned_off(void)
{
    return true;
}
#endif

int main(int argc, char **argv)
{
    struct invocation invocation = {.argc = argc, .argv = argv};
    struct error err;

    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (text_is_one_of(argv[1], TEXTS("--help", "-h", "help"))) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (text_equal(argv[1], "--version"))
        return puts("berth " BERTH_VERSION) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;

    const struct command *command = command_select("berth", commands, &invocation);
    if (!command)
        usage_error("give the command first, and %s after it; see berth --help", argv[1]);
    signal(SIGPIPE, SIG_IGN);
    if (command->run(&invocation, &err) < 0) {
        print_cause(&err);
        return EXIT_BERTH_FAILED;
    }
    return invocation.exit_status;
}
