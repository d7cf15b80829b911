#include "cli/ssh/options.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/os/program.h"

char *ssh_directory(void)
{
    return xasprintf("%s/.ssh/berth", getenv("HOME") ?: "/root");
}

int ssh_check_path(const char *path, struct error *err)
{
    const char *special = strpbrk(path, "\"$%*?[\\`\r\n");

    if (special)
        return fail(err, EINVAL, "ssh cannot be given the path %s, because it has a %c", path,
                    *special);
    return 0;
}

int ssh_options(const char *state, struct list *lines, struct error *err)
{
    AUTO_FREE char *program = program_sibling("berth");
    AUTO_FREE char *state_option = state ? xasprintf(" --state \"%s\"", state) : xstrdup("");

    TRY(ssh_check_path(program, err));
    TRY(ssh_check_path(state ?: "", err));
    list_add_format(lines, "ProxyCommand \"%s\" ssh%s --stdio --user '%%r' -- '%%n'", program,
                    state_option);
    /* The first word of this command cannot be quoted, and the path may have spaces. */
    list_add_format(lines, "KnownHostsCommand /usr/bin/env \"%s\" ssh%s --host-key -- %%n", program,
                    state_option);
    list_add_copies(lines, TEXTS("StrictHostKeyChecking yes", "UserKnownHostsFile /dev/null",
                                 "UpdateHostKeys no", "CheckHostIP no", "Compression no"));
    /* A guest is not trusted with what the user's own settings may offer to every host. */
    list_add_copies(lines, TEXTS("ForwardAgent no", "ForwardX11 no", "PubkeyAuthentication no",
                                 "PasswordAuthentication no", "KbdInteractiveAuthentication no",
                                 "GSSAPIAuthentication no"));
    return 0;
}
