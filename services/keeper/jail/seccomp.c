#include "services/keeper/jail/seccomp.h"

#include <sys/param.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "lib/async/fiber.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* Only the tracer of a stopped thread can read its filter. */
static int read_length(pid_t thread, int *length, struct error *err)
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

    /* EINVAL means that the thread has no filter. */
    int count = (int)ptrace(PTRACE_SECCOMP_GET_FILTER, thread, NULL, NULL);
    int result =
        count < 0 && errno != EINVAL ? fail_errno(err, "read the VMM's seccomp filter") : 0;
    *length = MAX(count, 0);

    /* If a signal stopped the thread first, deliver it. If it was killed meanwhile, reap it. */
    long signal = status >> 16 == PTRACE_EVENT_STOP ? 0 : WSTOPSIG(status);
    if (ptrace(PTRACE_DETACH, thread, NULL, signal) < 0)
        waitpid(thread, NULL, __WALL);
    return result;
}

int seccomp_filter_length(pid_t child, int *longest, struct error *err)
{
    AUTO_OWNING_LIST struct list threads = {0};
    char path[64];

    *longest = 0;
    TRY(directory_list(FORMAT(path, "/proc/%d/task", child), &threads, err));
    for (size_t i = 0; i < threads.count; i++) {
        int64_t thread;
        int length;

        /* Waiting for the main thread could consume the exit status that vmm.c is waiting for. */
        if (!text_to_integer(threads.items[i], 1, INT32_MAX, &thread) || thread == child)
            continue;
        TRY(read_length((pid_t)thread, &length, err));
        *longest = MAX(*longest, length);
    }
    return 0;
}
