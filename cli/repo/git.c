#include "cli/repo/git.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/text.h"

/* A small pack can hold objects that expand without end, so git is limited while it reads one. */
#define MAX_QUARANTINE_MEMORY MIB(2048)
#define MAX_QUARANTINE_OUTPUT MIB(256)
#define MAX_QUARANTINE_CPU_SECONDS 300

#define MAX_MESSAGE_LENGTH 600
#define SHA1_DIGITS 40
#define SHA256_DIGITS 64

/* These are set when berth is run by a git hook or alias, and would select another repository. */
static bool selects_repository(const char *variable)
{
    AUTO_FREE char *name = xstrndup(variable, strcspn(variable, "="));

    return text_is_one_of(name, TEXTS("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR",
                                      "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"));
}

static void make_environment(const struct git *git, struct list *environment)
{
    for (char **variable = environ; *variable; variable++)
        if (!selects_repository(*variable) && !(git->messages && text_after(*variable, "LC_ALL=")))
            list_add(environment, xstrdup(*variable));
    if (git->index)
        list_add_format(environment, "GIT_INDEX_FILE=%s", git->index);
    if (git->quarantine)
        list_add_format(environment, "GIT_OBJECT_DIRECTORY=%s", git->quarantine);
    if (git->messages)
        list_add(environment, xstrdup("LC_ALL=C"));
}

static void limit(pid_t child, enum __rlimit_resource resource, rlim_t maximum)
{
    /* This fails only if the child has exited, or has a lower limit already. */
    prlimit(child, resource, &(struct rlimit){maximum, maximum}, NULL);
}

static int spawn(const struct git *git, const char *const *arguments, const int streams[static 3],
                 pid_t *child)
{
    AUTO_OWNING_LIST struct list argv = {0}, environment = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t all;

    list_add_copies(&argv, TEXTS("git", "-C", git->directory, "--no-replace-objects", "-c",
                                 "core.hooksPath=/dev/null", "-c", "core.splitIndex=false"));
    list_add_copies(&argv, arguments);
    make_environment(git, &environment);

    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_init(&actions);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    int code = posix_spawnp(child, "git", &actions, &attributes, (char *const *)list_array(&argv),
                            (char *const *)list_array(&environment));
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (code == 0 && git->quarantine) {
        limit(*child, RLIMIT_DATA, MAX_QUARANTINE_MEMORY);
        limit(*child, RLIMIT_FSIZE, MAX_QUARANTINE_OUTPUT);
        limit(*child, RLIMIT_CPU, MAX_QUARANTINE_CPU_SECONDS);
        limit(*child, RLIMIT_CORE, 0);
    }
    return -code;
}

static int read_stream(int fd, struct buffer *content, struct error *err)
{
    off_t length = lseek(fd, 0, SEEK_END);

    if (length < 0)
        return fail_errno(err, "read git's output");
    TRY(file_read_at(fd, buffer_reserve(content, length), length, 0, err));
    buffer_commit(content, length);
    return 0;
}

/* The cause comes last in what git prints, after any warnings. */
static int fail_from_exit(int status, int messages_fd, struct error *err)
{
    AUTO_BUFFER struct buffer messages = {0};
    AUTO_FREE char *end = program_describe_exit(status);
    int code = WIFEXITED(status) && WEXITSTATUS(status) == 1 ? ESRCH : ECHILD;

    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
        return fail(err, EINTR, "interrupted");
    TRY(read_stream(messages_fd, &messages, err));
    if (messages.length == 0)
        return fail(err, code, "git %s", end);
    if (messages.length > MAX_MESSAGE_LENGTH)
        buffer_consume(&messages, messages.length - MAX_MESSAGE_LENGTH);
    if (messages.data[messages.length - 1] == '\n')
        messages.data[messages.length - 1] = '\0';
    return fail(err, code, "git: %s", text_after(messages.data, "fatal: ") ?: messages.data);
}

int git_run(const struct git *git, const char *const *arguments, const char *input,
            struct buffer *output, struct error *err)
{
    /* With files in place of pipes, neither side can block the other. */
    AUTO_CLOSE int input_fd = memfd_create("input", MFD_CLOEXEC);
    AUTO_CLOSE int output_fd = memfd_create("output", MFD_CLOEXEC);
    AUTO_CLOSE int messages_fd = memfd_create("messages", MFD_CLOEXEC);
    pid_t child;
    int status;

    if (input_fd < 0 || output_fd < 0 || messages_fd < 0)
        return fail_errno(err, "run git");
    if (input)
        TRY(file_write_at(input_fd, input, strlen(input), 0, err));

    int spawned = spawn(git, arguments, (int[]){input_fd, output_fd, messages_fd}, &child);
    if (spawned < 0)
        return fail_result(err, spawned, "run git, which must be installed on this machine");
    if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        return fail_errno(err, "wait for git");
    if (git->messages)
        TRY(read_stream(messages_fd, git->messages, err));
    if (status != 0)
        return fail_from_exit(status, messages_fd, err);
    return output ? read_stream(output_fd, output, err) : 0;
}

int git_read_oid(const struct git *git, const char *const *arguments, struct oid *oid,
                 struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};

    TRY(git_run(git, arguments, NULL, &output, err));

    AUTO_FREE char *line = git_next_item(&output, '\n');
    *oid = oid_parse(line);
    return *oid->text ? 0 : fail(err, EBADMSG, "git printed no object id");
}

int git_empty_tree(const struct git *git, struct oid *tree, struct error *err)
{
    return git_read_oid(git, TEXTS("hash-object", "-t", "tree", "--stdin"), tree, err);
}

bool git_test(const struct git *git, const char *const *arguments)
{
    struct error ignored;

    return git_run(git, arguments, NULL, NULL, &ignored) == 0;
}

void git_resolve_all(const struct git *git, const struct git_lookup *lookups)
{
    AUTO_BUFFER struct buffer names = {0}, ids = {0};
    struct error ignored;

    for (const struct git_lookup *each = lookups; each->revision; each++)
        buffer_printf(&names, "%s^{%s}\n", each->revision, each->type);

    int result =
        git_run(git, TEXTS("cat-file", "--batch-check=%(objectname)"), names.data, &ids, &ignored);
    for (const struct git_lookup *each = lookups; each->revision; each++) {
        AUTO_FREE char *line = result == 0 ? git_next_item(&ids, '\n') : NULL;

        *each->oid = oid_parse(line);
    }
}

struct oid git_resolve(const struct git *git, const char *revision, const char *type)
{
    struct oid oid = {0};

    if (*revision)
        git_resolve_all(git, (struct git_lookup[]){{revision, type, &oid}, {0}});
    return oid;
}

bool git_is_ancestor(const struct git *git, const char *ancestor, const char *commit)
{
    return *ancestor && *commit &&
           git_test(git, TEXTS("merge-base", "--is-ancestor", ancestor, commit));
}

struct oid oid_parse(const char *text)
{
    struct oid oid = {0};

    if (text && text_made_of(text, HEX_DIGITS, SHA256_DIGITS) &&
        (strlen(text) == SHA1_DIGITS || strlen(text) == SHA256_DIGITS))
        FORMAT(oid.text, "%s", text);
    return oid;
}

bool oid_equal(struct oid left, struct oid right)
{
    return text_equal(left.text, right.text);
}

char *git_next_item(struct buffer *output, char separator)
{
    if (output->length == 0)
        return NULL;

    const char *end = memchr(output->data, separator, output->length);
    size_t length = end ? (size_t)(end - output->data) : output->length;
    char *item = xstrndup(output->data, length);

    buffer_consume(output, length + (end != NULL));
    return item;
}
