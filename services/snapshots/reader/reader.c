#include "services/snapshots/reader/reader.h"

#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "services/snapshots/reader/browse.h"
#include "services/snapshots/reader/diff.h"

#ifdef __SANITIZE_ADDRESS__
#define MAX_MEMORY RLIM_INFINITY /* its shadow memory would count */
#else
#define MAX_MEMORY MIB(1024)
#endif
#define MAX_CPU_SECONDS 600

static const struct {
    const struct record_type *(*request)(void);
    int (*serve)(struct session *session, struct error *err);
} handlers[] = {
    {file_stat_type, serve_stat},     {file_list_type, serve_list}, {file_read_type, serve_read},
    {file_export_type, serve_export}, {file_diff_type, serve_diff},
};

static const int allowed_syscalls[] = {
    SCMP_SYS(read),          SCMP_SYS(write),        SCMP_SYS(pread64),    SCMP_SYS(recvfrom),
    SCMP_SYS(sendto),        SCMP_SYS(poll),         SCMP_SYS(ppoll),      SCMP_SYS(brk),
    SCMP_SYS(mmap),          SCMP_SYS(mremap),       SCMP_SYS(munmap),     SCMP_SYS(madvise),
    SCMP_SYS(clock_gettime), SCMP_SYS(rt_sigreturn), SCMP_SYS(exit_group),
#ifdef __SANITIZE_ADDRESS__
    SCMP_SYS(futex), /* to unwind the stack for a report */
#endif
};

static void release_filter(scmp_filter_ctx *filter)
{
    seccomp_release(*filter);
}

static int confine(struct error *err)
{
    AUTO(release_filter) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? 0 : -ENOMEM;

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY, MAX_MEMORY}) < 0 ||
        setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_CPU_SECONDS, MAX_CPU_SECONDS}) < 0)
        return fail_errno(err, "limit the reader");
    for (size_t i = 0; i < COUNT(allowed_syscalls) && result == 0; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_syscalls[i], 0);
    if (result == 0)
        result = seccomp_load(filter);
    return result < 0 ? fail_result(err, result, "confine the reader") : 0;
}

static int dispatch(struct session *session, struct error *err)
{
    const struct record_type *type = record_type_of(session->request);

    if (!session->disk)
        TRY(disk_open(READER_DISK_FD, &session->disk, err));
    for (size_t i = 0; i < COUNT(handlers); i++)
        if (handlers[i].request() == type)
            return handlers[i].serve(session, err);
    return fail(err, ENOSYS, "a snapshot does not support the request %s", type->name);
}

static int send_failure(const struct session *session, struct error *err)
{
    /* A damaged disk is not caused by any field of the request. */
    return frame_send(session->stream,
                      MESSAGE(failure, err->code, err->message,
                              .field = err->code == EIO ? NULL : session->error_field),
                      err);
}

void reader_main(void)
{
    struct session session = {.stream = stream_new(READER_CONNECTION_FD),
                              .other_disk_fd = READER_OTHER_DISK_FD};
    struct error err;

    if (confine(&err) < 0)
        _exit(send_failure(&session, &err) < 0);
    if (frame_send(session.stream, MESSAGE(done), &err) < 0)
        _exit(EXIT_FAILURE);
    while (frame_receive(session.stream, &session.request, &err) == 0) {
        session.error_field = NULL;
        if (dispatch(&session, &err) < 0 && send_failure(&session, &err) < 0)
            break;
    }
    _exit(EXIT_SUCCESS);
}
