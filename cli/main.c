/* The `berth` program: its table of commands, and how their results become an exit status. */
#include <signal.h>

#include "cli/client/table.h"
#include "cli/commands.h"
#include "cli/help/complete.h"
#include "cli/help/manual.h"
#include "lib/service/options.h"
#include "lib/text.h"

static const struct command commands[] = {
    {"run", "Run a command in a temporary sandbox", command_run,
     "berth run --allow example.com -- curl https://example.com", .group = "Sandboxes"},
    {"create", "Create a sandbox", command_create, "berth create --name work --memory 2048"},
    {"ls", "List sandboxes", command_ls, "berth ls --state running,paused"},
    {"inspect", "Print sandboxes or snapshots as JSON", command_inspect,
     "berth inspect work | jq .resources"},
    {"update", "Change a sandbox's metadata, policies or size", command_update,
     "berth update --idle-timeout 30m work"},
    {"rm", "Delete sandboxes", command_rm, "berth rm work"},

    {"exec", "Run a command in a sandbox", command_exec, "berth exec -it work bash",
     .group = "Commands in a sandbox"},
    {"shell", "Open a terminal in a sandbox", command_shell, "berth shell --user root work"},
    {"ps", "List the commands that are running in a sandbox", command_ps, "berth ps work"},
    {"logs", "Print a detached command's output", command_logs, "berth logs --follow work 412"},
    {"signal", "End a command, or send it another signal", command_signal,
     "berth signal work 412 INT"},
    {"ssh", "Log in to a sandbox over SSH", command_ssh, "berth ssh work -- uptime"},
    {"ssh-config", "Let ssh, scp, rsync, git and editors reach sandboxes", command_ssh_config,
     "berth ssh-config && ssh work.berth"},

    {"cp", "Copy files into or out of a sandbox", command_cp, "berth cp project/. work:project",
     .group = "Files, repositories and agents"},
    {"push", "Send a git repository's changes to a sandbox", command_push, "berth push work"},
    {"pull", "Bring a sandbox's work back as a git branch", command_pull,
     "berth pull --branch fix work"},
    {"agent", "Hand this repository to a coding agent, and get a branch back", command_agent,
     "berth agent claude -- Fix the failing test"},
    {"mcp", "Serve MCP to an agent on standard input and output", command_mcp,
     "berth mcp --allow example.com"},

    {"pause", "Pause sandboxes, keeping them in memory", command_pause, "berth pause work",
     .group = "Pausing and stopping"},
    {"suspend", "Save sandboxes' memory and disks, and free their VMs", command_suspend,
     "berth suspend work"},
    {"wake", "Resume paused or suspended sandboxes", command_wake, "berth wake work"},
    {"stop", "Save sandboxes' disks, and shut down their VMs", command_stop, "berth stop work"},
    {"kill", "Stop sandboxes whose guests do not respond", command_kill, "berth kill work"},
    {"start", "Boot stopped sandboxes", command_start, "berth start work"},

    {"checkpoint", "Take a snapshot of a sandbox", command_checkpoint,
     "berth checkpoint work before", .group = "Snapshots"},
    {"rollback", "Roll a sandbox back to a snapshot", command_rollback,
     "berth rollback work before"},
    {"fork", "Make live copies of a sandbox", command_fork, "berth fork --count 3 work"},
    {"log", "Show the tree of checkpoints and forks", command_log, "berth log work"},
    {"snapshots", "List snapshots", command_snapshots, "berth snapshots work"},
    {"diff", "Show what differs between snapshots or sandboxes", command_diff,
     "berth diff --patch before work project", .operands = "SANDBOX|SNAPSHOT SANDBOX|SNAPSHOT"},
    {"peek", "Print a file or list a directory in a snapshot", command_peek,
     "berth peek before project/app.py"},
    {"restore", "Restore files from a snapshot", command_restore,
     "berth restore work before project/app.py"},
    {"forget", "Delete snapshots", command_forget, "berth forget before"},

    {"allow", "Let a sandbox reach more hosts", command_allow, "berth allow work '*.example.com'",
     .group = "Network"},
    {"deny", "Stop a sandbox from reaching hosts", command_deny, "berth deny work ads.example.com"},
    {"hosts", "Keep named lists of hosts to allow", command_hosts,
     "berth hosts set mirrors --file mirrors.txt"},
    {"egress", "List a sandbox's outbound connections", command_egress,
     "berth egress --follow work"},
    {"secret", "Store, list and delete secrets", command_secret,
     "berth secret set API_KEY --host api.example.com < key.txt"},
    {"expose", "Give a sandbox's HTTP port a URL", command_expose, "berth expose work 8000"},
    {"forward", "Forward a local port to a sandbox", command_forward,
     "berth forward work 15432:5432"},

    {"template", "Build, list and delete templates", .subcommands = template_commands,
     .group = "Templates"},
    {"pool", "Keep warm VMs ready, so that sandboxes start faster", command_pool,
     "berth pool set seed --min 2 --max 10"},

    {"open", "Sign in to the console, in a browser", command_open, "berth open work",
     .group = "Monitoring"},
    {"stats", "Show a sandbox's CPU, memory and network use", command_stats,
     "berth stats --follow work"},
    {"df", "Show what takes up space", command_df, "berth df"},
    {"events", "Follow or replay events", command_events, "berth events --since 10m work"},
    {"trace", "Show how long each service took in an operation", command_trace, "berth trace work",
     .operands = "SANDBOX"},

    {"login", "Save the address and the key of a remote Berth", command_login,
     "berth login --name staging https://api.example.com", .group = "Client setup"},
    {"logout", "Forget a saved context", command_logout, "berth logout staging",
     .operands = "CONTEXT"},
    {"context", "List the saved contexts, and choose one", command_context,
     "berth context use local", .operands = "use CONTEXT"},
    {"env", "Print the environment variables that clients need", command_env,
     "eval \"$(berth env)\""},
    {"completion", "Print the completion script for bash, zsh or fish", command_completion,
     "source <(berth completion bash)"},

    {"up", "Start the local stack (as root)", command_up, "sudo berth up --detach",
     .group = "Administration"},
    {"down", "Stop the local stack (as root)", command_down, "sudo berth down"},
    {"doctor", "Check this host and the stack", command_doctor, "berth doctor"},
    {"refresh", "Update the guest kernel and the built-in templates (as root)", command_refresh,
     "sudo berth refresh"},
    {"node", "List, drain and open nodes", command_node, "berth node drain rack-2"},
    {"org", "List and create organizations, and set their limits", command_org,
     "berth org create acme --sandboxes 200"},
    {"key", "List, create and revoke API keys", command_key, "berth key create ci --org acme"},
    {"cluster", "Generate the settings of a cluster and its nodes",
     .subcommands = cluster_commands},
    {"bench", "Run benchmarks against a stack", command_bench,
     "berth bench --rounds 50 create exec"},

    {0},
};

static const struct command berth = {"berth", "A microVM for each task of an AI agent",
                                     .subcommands = commands};

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>

/* Leak checks are off, because a usage error exits without releasing memory. */
int __lsan_is_turned_off(void)
{
    return true;
}
#endif

/* A reader that has gone, such as head(1), has had all that it wanted. */
static int flush_output(struct error *err)
{
    return fflush(stdout) != 0 && errno != EPIPE ? fail_errno(err, "standard output") : 0;
}

int main(int argc, char **argv)
{
    struct invocation invocation = {.argc = argc, .argv = argv};
    struct error err;

    if (text_is_one_of(argv[1], TEXTS("--version", "-v", "version")))
        return puts("berth " BERTH_VERSION) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    /* These two are for the shells' completion scripts and for the build. */
    if (text_equal(argv[1], "__complete"))
        return complete_words(&berth, (const char *const *)argv + 2);
    if (text_equal(argv[1], "__manual"))
        return manual_print(&berth);

    const struct command *command = command_select(&berth, &invocation);
    signal(SIGPIPE, SIG_IGN);
    if (command->run(&invocation, &err) < 0 || flush_output(&err) < 0) {
        print_cause(&err);
        return EXIT_BERTH_FAILED;
    }
    return invocation.exit_status;
}
