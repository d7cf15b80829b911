/*
 * `berth ssh`: runs OpenSSH's client, and serves as the two commands that it calls. Each connection
 * has an sshd of its own, which the guest runs as a command, so nothing listens on any port.
 */
#include <string.h>

#include "cli/client/lookup.h"
#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "cli/sandboxes/remote_command.h"
#include "cli/ssh/host_key.h"
#include "cli/ssh/options.h"
#include "lib/alloc.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "schemas/guest.h"

#define SERVER_PROGRAM MODULES_DIRECTORY "/ssh/serve"

/* ssh passes the name as the user gave it, with the suffix. */
static int resolve_host(const char *host, struct id *id, struct error *err)
{
    const char *dot = strrchr(host, '.');
    AUTO_FREE char *reference =
        text_equal(dot, SSH_HOST_SUFFIX) ? xstrndup(host, dot - host) : xstrdup(host);

    return sandbox_resolve(reference, id, err);
}

/* The host is a wildcard, because ssh asks anew for each connection. */
static int print_host_key(const char *id, struct error *err)
{
    AUTO_HOST_KEY struct host_key key = {0};

    TRY(host_key_derive(id, &key, err));
    printf("* %s\n", key.public_line.data);
    return 0;
}

static int relay_to_server(const char *id, const char *user, struct error *err)
{
    AUTO_HOST_KEY struct host_key key = {0};

    TRY(host_key_derive(id, &key, err));

    int result =
        remote_command_relay(id,
                             json_pack("{s:[s],s:{s:s},s:o}", "command", SERVER_PROGRAM, "env",
                                       "BERTH_SSH_HOST_KEY", key.private_file.data, "user",
                                       json_text(text_equal(user, SSH_DEFAULT_USER) ? NULL : user)),
                             err);
    if (result == -ENOENT && strstr(err->message, SERVER_PROGRAM))
        return fail(err, ENOENT,
                    "this sandbox was booted without Berth's SSH server; run berth stop and berth "
                    "start on it, and if that does not help, sudo berth refresh on its host first");
    return result;
}

/* ssh runs this program again, which must find the same stack. A key stays off its command line. */
static void export_settings(void)
{
    if (setting_given(SETTING_URL))
        setenv("BERTH_URL", setting_text(SETTING_URL), true);
    if (setting_given(SETTING_TOKEN))
        setenv("BERTH_TOKEN", setting_text(SETTING_TOKEN), true);
    if (setting_given(SETTING_STATE))
        setenv("BERTH_STATE", setting_text(SETTING_STATE), true);
}

static int run_client(const char *id, const char *user, bool terminal, const char *const *command,
                      struct error *err)
{
    AUTO_OWNING_LIST struct list options = {0};
    AUTO_OWNING_LIST struct list argv = {0};

    TRY(ssh_options(NULL, &options, err));
    list_add_copies(&argv, TEXTS("ssh", "-F", "none", "-o", "LogLevel ERROR", "-l", user));
    for (size_t i = 0; i < options.count; i++)
        list_add_copies(&argv, TEXTS("-o", options.items[i]));
    if (terminal)
        list_add_copies(&argv, TEXTS("-tt"));
    list_add_copies(&argv, TEXTS("--"));
    list_add_format(&argv, "%s" SSH_HOST_SUFFIX, id);
    list_add_copies(&argv, command);
    export_settings();
    program_reset_signals();
    execvp("ssh", (char *const *)list_array(&argv));
    return fail_errno(err, "cannot run ssh, which is in the package openssh-client");
}

int command_ssh(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth ssh [OPTIONS] SANDBOX [-- COMMAND...]",
        "Logs in to a sandbox over SSH, and wakes it if needed. As with ssh, the sandbox's shell\n"
        "runs COMMAND. For ssh itself, scp, rsync, git and editors, see berth ssh-config.",
        .min_operands = 1, .max_operands = UNLIMITED_OPERANDS, .options_end_after = 2};
    const char *user = NULL;
    bool terminal = false, relays = false, prints_key = false;
    const struct option_row options[] = {
        {"user", 'u', "USER", "Log in as this user", .value = &user},
        {"tty", 't', .flag = &terminal, .help = "Give COMMAND a terminal"},
        {"stdio", .flag = &relays, .help = "Act as ssh's ProxyCommand instead"},
        {"host-key", .flag = &prints_key, .help = "Print the host key instead, as in known_hosts"},
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    struct id id;

    if ((relays || prints_key) && (operands[1] || terminal))
        usage_error("--stdio and --host-key take no command and no terminal");
    if (prints_key && (relays || user))
        usage_error("--host-key cannot be used with --stdio or --user");
    TRY(resolve_host(operands[0], &id, err));
    if (prints_key)
        return print_host_key(id.text, err);
    TRY(sandbox_wake_if_needed(id.text, err));
    return relays ? relay_to_server(id.text, user, err)
                  : run_client(id.text, user ?: SSH_DEFAULT_USER, terminal, operands + 1, err);
}
