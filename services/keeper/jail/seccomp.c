#include "services/keeper/jail/seccomp.h"

#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "lib/async/fiber.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* The kernel shows a filter only to the tracer of a stopped thread. */
static int read_length(pid_t thread, struct error *err)
{
    AUTO_SHIELD bool shield = fiber_shield();
    int status = 0;

    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) < 0)
        return fail_errno(err, "trace the VMM");
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    while (waitpid(thread, &status, WNOHANG | __WALL) == 0)
        fiber_sleep(1);
    if (!WIFSTOPPED(status))
        return fail(err, ESRCH, "the VMM has ended");

    int length = (int)ptrace(PTRACE_SECCOMP_GET_FILTER, thread, NULL, NULL);
    if (length < 0)
        length = errno == EINVAL ? 0 : fail_errno(err, "read the VMM's seccomp filter");

    /* A signal that came first is passed on. A thread that was killed meanwhile must be reaped. */
    long signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
    if (ptrace(PTRACE_DETACH, thread, NULL, signal) < 0)
        waitpid(thread, NULL, __WALL);
    return length;
}

int seccomp_filter_length(pid_t child, struct error *err)
{
    AUTO_OWNING_LIST struct list threads = {0};
    char path[64];
    int longest = 0;

    TRY(directory_list(FORMAT(path, "/proc/%d/task", child), &threads, err));
    for (size_t i = 0; i < threads.count; i++) {
        int64_t thread;
        int length;

        /* Waiting for the first thread could take the child's exit status from its owner. */
        if (!text_to_integer(threads.items[i], 1, INT32_MAX, &thread) || thread == child)
            continue;
        TRY(length = read_length((pid_t)thread, err));
        longest = MAX(longest, length);
    }
    return longest;
}
