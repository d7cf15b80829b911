/*
 * Preloaded into the sshd that `berth ssh` runs in a guest, and into none of its sessions.
 *
 * That sshd is an ordinary command: Berth has checked the caller's API key, and has started it with
 * the user, variables and working directory that any command gets. This makes sshd hand those to
 * its sessions, whatever accounts the image has.
 */
#include <pwd.h>
#include <shadow.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* guest/recipes/ssh/serve sets this to the working directory. */
#define DIRECTORY_VARIABLE "BERTH_SSH_DIRECTORY"
/* The account that sshd uses before a login, if it runs as root. Few images have it. */
#define UNPRIVILEGED_NAME "sshd"
#define NOBODY 65534

static char **variables;
static char *directory;
static struct passwd account = {.pw_passwd = "", .pw_gecos = ""};

static char *copy_of(const char *text)
{
    char *copy = strdup(text);

    if (!copy)
        abort();
    return copy;
}

/* Everything is copied, because sshd writes its process title over the environment. */
__attribute__((constructor)) static void save_environment(void)
{
    size_t count = 0;

    account.pw_uid = getuid();
    account.pw_gid = getgid();
    account.pw_name = copy_of(getenv("USER") ?: "user");
    account.pw_dir = copy_of(getenv("HOME") ?: "/");
    account.pw_shell = copy_of(getenv("SHELL") ?: "/bin/sh");
    directory = copy_of(getenv(DIRECTORY_VARIABLE) ?: account.pw_dir);
    while (environ[count])
        count++;
    variables = calloc(count + 1, sizeof(*variables));
    if (!variables)
        abort();
    while (count-- > 0)
        variables[count] = copy_of(environ[count]);
}

/*
 * Any login name means the user that sshd runs as, with an empty password. That grants nothing:
 * this sshd listens nowhere, and whoever writes to its input can already run commands as that user.
 */
struct passwd *getpwnam(const char *name)
{
    static struct passwd unprivileged = {UNPRIVILEGED_NAME, "*", NOBODY, NOBODY, "", "/", ""};

    return account.pw_uid == 0 && strcmp(name, UNPRIVILEGED_NAME) == 0 ? &unprivileged : &account;
}

struct spwd *getspnam(const char *name)
{
    (void)name;
    return NULL;
}

/* A session begins by changing to its home directory. */
int chdir(const char *path)
{
    if (strcmp(path, account.pw_dir) == 0 && syscall(SYS_chdir, directory) == 0)
        return 0;
    return (int)syscall(SYS_chdir, path);
}

/* sshd calls this only for a session's shell. The client's terminal type is kept. */
int execve(const char *path, char *const argv[], char *const envp[])
{
    environ = (char **)envp;
    for (char **variable = variables; *variable; variable++)
        if (!(strncmp(*variable, "TERM=", strlen("TERM=")) == 0 && getenv("TERM")) &&
            putenv(*variable) != 0)
            return -1;
    unsetenv(DIRECTORY_VARIABLE);
    return (int)syscall(SYS_execve, path, argv, environ);
}
