#include "guest/agent/process/process.h"

#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>

#include "guest/agent/system/defaults.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/text.h"
#include "schemas/guest.h"

#define ENDED_PROCESS_RETENTION MINUTES(15)
#define MAX_ENDED 1000
#define MAX_RECORDS_SIZE MIB(4)
/* An incomplete character is sent anyway after this long, because the output may not be text. */
#define PARTIAL_CHARACTER_TIMEOUT_MS 2000
/* The bytes before an incomplete character that must be text for it to be held back. */
#define TEXT_SAMPLE_SIZE 64
/* Enough to drain any pipe, but bounded so that a child that keeps writing cannot delay the end. */
#define MAX_FINAL_READS 32

struct map processes;

static TAILQ_HEAD(, process) ended = TAILQ_HEAD_INITIALIZER(ended);
static size_t ended_count, ended_size;
static struct map running; /* those that have not ended, by pid */
static int child_signals = -1;

struct process *process_find(const char *id)
{
    return map_get(&processes, id) ?: map_get(&running, id);
}

struct process *process_ref(struct process *process)
{
    if (process)
        process->references++;
    return process;
}

void release_process(struct process **reference)
{
    struct process *process = TAKE(*reference);

    if (!process || --process->references > 0)
        return;
    output_done(&process->output);
    cgroup_release(process->cgroup);
    stream_free(process->input);
    record_free(process->request);
    free(process->cwd);
    free(process->user_name);
    free(process);
}

int process_send_signal(struct process *process, int signal, struct error *err)
{
    const char *id = process->request->process_id;

    if (process->ended)
        return fail(err, ESRCH, "process %s has ended", id);

    process->killed |= signal == SIGKILL;
    condition_broadcast(&process->output.changed);

    /* It may have started a group of its own, which is named after it. */
    bool left_group = process->pid != process->session && kill(-process->pid, signal) == 0;
    if (kill(-process->session, signal) < 0 && !left_group && !process->reaped)
        return fail_errno(err, "signal %s", id);
    return 0;
}

static size_t size_of_record(const struct process *process)
{
    size_t size = 0;

    for (const char *const *argument = process->request->argv; *argument; argument++)
        size += sizeof(*argument) + strlen(*argument);
    return size;
}

void process_remove(struct process *process)
{
    if (map_get(&processes, process->request->process_id) != process)
        return;
    map_remove(&processes, process->request->process_id);
    TAILQ_REMOVE(&ended, process, ended_link);
    ended_count--;
    ended_size -= size_of_record(process);
    release_process(&process);
}

static void remove_expired(void)
{
    for (struct process *oldest;
         (oldest = TAILQ_FIRST(&ended)) &&
         (ended_count > MAX_ENDED || ended_size > MAX_RECORDS_SIZE || oldest->expires < now_ms());)
        process_remove(oldest);
}

static void flush_partial(struct output_pipe *output_pipe)
{
    if (output_pipe->partial_length)
        output_append(&output_pipe->process->output, output_pipe->stream,
                      (struct bytes){output_pipe->partial, output_pipe->partial_length});
    output_pipe->partial_length = 0;
}

/*
 * Returns how many bytes at the end should wait for the rest of their character. Binary data often
 * ends as if inside a character, and a protocol such as SSH sends no more until it has an answer.
 */
static size_t length_to_hold_back(const char *data, size_t length)
{
    size_t partial = text_incomplete_utf8_length(data, length);
    size_t sample = MIN(length - partial, TEXT_SAMPLE_SIZE);

    return partial && text_could_be_utf8(data + length - partial - sample, sample) ? partial : 0;
}

/*
 * Reads once, and returns what read(2) did. Output that arrives after the process ended is dropped.
 */
static ssize_t read_pipe(struct output_pipe *output_pipe)
{
    static char data[CHUNK_SIZE];
    size_t length = output_pipe->partial_length;
    ssize_t got = read(output_pipe->fd, data + length, sizeof(data) - length);

    if (got <= 0 || output_pipe->process->ended)
        return got;
    memcpy(data, output_pipe->partial, length);
    length += got;
    output_pipe->partial_length = length_to_hold_back(data, length);
    length -= output_pipe->partial_length;
    memcpy(output_pipe->partial, data + length, output_pipe->partial_length);
    if (length)
        output_append(&output_pipe->process->output, output_pipe->stream,
                      (struct bytes){data, length});
    return got;
}

/* Keeps reading after the process ends, or any child that it left behind would die of SIGPIPE. */
static void copy_output(void *argument)
{
    struct output_pipe *output_pipe = argument;
    AUTO_PROCESS struct process *process = output_pipe->process;

    for (bool open = output_pipe->fd >= 0; open;) {
        while (!process->ended && output_is_congested(&process->output))
            condition_wait(&process->output.changed, NO_DEADLINE);
        if (fiber_wait_fd(output_pipe->fd, POLLIN,
                          output_pipe->partial_length ? deadline_in(PARTIAL_CHARACTER_TIMEOUT_MS)
                                                      : NO_DEADLINE) < 0) {
            flush_partial(output_pipe);
            continue;
        }

        ssize_t got = read_pipe(output_pipe);
        open = got > 0 || (got < 0 && errno == EAGAIN);
    }
    flush_partial(output_pipe);
    release_fd(&output_pipe->fd);
    condition_broadcast(&process->output.changed);
}

static void close_input(struct process *process)
{
    if (!process->input_busy)
        release_stream(&process->input);
}

static void record_end(struct process *process)
{
    for (struct output_pipe *output_pipe = process->pipes;
         output_pipe < process->pipes + COUNT(process->pipes); output_pipe++) {
        for (int i = 0; i < MAX_FINAL_READS && output_pipe->fd >= 0 && read_pipe(output_pipe) > 0;
             i++)
            continue;
        flush_partial(output_pipe);
    }
    process->end.ended_us = wall_us();
    process->end.out_of_memory =
        process->end.exit_code != 0 && cgroup_ran_out_of_memory(process->cgroup);
    process->ended = true;
    if (map_get(&running, DECIMAL(process->pid)) == process)
        map_remove(&running, DECIMAL(process->pid));
    process->expires = deadline_in(ENDED_PROCESS_RETENTION);
    TAILQ_INSERT_TAIL(&ended, process, ended_link);
    ended_count++;
    ended_size += size_of_record(process);
    condition_broadcast(&process->output.changed);
}

static void close_child_ends(struct process *process)
{
    for (size_t i = 0; i < COUNT(process->pipes); i++)
        release_fd(&process->pipes[i].child_fd);
}

/* Once a process has been killed, output that other processes keep open does not delay its end. */
static bool is_finished(const struct process *process)
{
    bool output_is_open = process->pipes[0].fd >= 0 || process->pipes[1].fd >= 0;

    return process->reaped && !(process->request->wait_for_output && output_is_open &&
                                !process->end.timed_out && !process->killed);
}

static void supervise(void *argument)
{
    AUTO_PROCESS struct process *process = argument;
    int64_t deadline =
        process->request->timeout_ms > 0 ? deadline_in(process->request->timeout_ms) : NO_DEADLINE;
    struct error err;

    while (!is_finished(process)) {
        if (process->reaped)
            close_child_ends(process);
        condition_wait(&process->output.changed, deadline);
        if (is_finished(process) || now_ms() < deadline)
            continue;
        process->end.timed_out = true;
        deadline = NO_DEADLINE;
        if (cgroup_kill(process->cgroup, &err) < 0)
            log_warning("%s", err.message);
    }
    record_end(process);

    /* Let the readers send the result before cleaning up. */
    fiber_sleep(0);
    close_input(process);
    close_child_ends(process);
    if (cgroup_is_empty(process->cgroup))
        cgroup_release(TAKE(process->cgroup));
    remove_expired();
}

static int write_input(struct process *process, struct bytes data, bool close, struct error *err)
{
    TRY(stream_write(process->input, data.data, data.length, err));
    if (close && process->request->columns)
        return stream_write(process->input, &(char){CEOF}, 1, err);
    return 0;
}

int process_write_input(struct process *process, struct bytes data, bool close, struct error *err)
{
    while (process->input_busy)
        if (condition_wait(&process->output.changed, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the host has closed the connection");
    if (!process->input)
        return close && data.length == 0
                   ? 0
                   : fail(err, EPIPE, "the process's standard input is closed");

    process->input_busy = true;
    int result = write_input(process, data, close, err);
    process->input_busy = false;
    if ((close && !process->request->columns) || process->ended)
        close_input(process);
    condition_broadcast(&process->output.changed);
    return result < 0 ? fail_context(err, "the process's standard input") : 0;
}

static void write_initial_input(void *argument)
{
    AUTO_PROCESS struct process *process = argument;
    const struct process_start *request = process->request;
    struct error err;

    /* It is not an error if the program does not read its input. */
    if (process_write_input(process, buffer_bytes(&process->initial_input),
                            !request->keep_input_open && !request->columns, &err) < 0)
        close_input(process);
    buffer_done(&process->initial_input);
}

int process_create(struct call *call, struct process **created, struct error *err)
{
    const struct process_start *request = call->request;
    AUTO_PROCESS struct process *process = process_ref(NEW(struct process));
    struct spawned spawned;
    struct user user;

    output_init(&process->output);
    if (!request->argv[0])
        return fail(err, EINVAL, "the command is empty");
    TRY(user_find(call, request->user, &user, err));
    process->cwd = request->cwd && !request->cwd_from_workdir
                       ? user_path(&user, request->cwd)
                       : defaults_resolve_path(&user, request->cwd ?: "");
    TRY(cgroup_acquire(&process->cgroup, err));
    TRY(spawn(call, &user, process->cwd, process->cgroup, &spawned, err));

    /* The record is retained for a long time, so leave out what was needed only to start. */
    struct process_start retained = *request;
    retained.env = NULL;
    retained.input = (struct bytes){0};
    process->request = record_copy(MESSAGE_OF(process_start, &retained));
    buffer_append(&process->initial_input, request->input.data, request->input.length);
    process->user_name = xstrdup(user.name);
    process->pid = spawned.pid;
    process->session = spawned.session;
    process->input = stream_new(spawned.input);
    for (size_t i = 0; i < COUNT(process->pipes); i++)
        process->pipes[i] = (struct output_pipe){
            .process = process_ref(process),
            .fd = spawned.outputs[i],
            .child_fd = spawned.child_outputs[i],
            .stream = OUTPUT_STDOUT + (int)i,
        };
    map_put(&processes, request->process_id, process_ref(process));
    map_put(&running, DECIMAL(process->pid), process);

    fiber_spawn(write_initial_input, process_ref(process));
    fiber_spawn(copy_output, &process->pipes[0]);
    fiber_spawn(copy_output, &process->pipes[1]);
    fiber_spawn(supervise, process_ref(process));
    *created = TAKE(process);
    return 0;
}

/* Reaps the agent's children. If it is PID 1, they include every orphan. */
static void reap(void *argument UNUSED)
{
    for (;;) {
        struct signalfd_siginfo signal;
        int status;

        if (fiber_wait_fd(child_signals, POLLIN, deadline_in(MINUTES(1))) < 0 ||
            read(child_signals, &signal, sizeof(signal)) < 0)
            remove_expired();
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
            struct process *process = map_get(&running, DECIMAL(pid));

            if (!process || process->reaped)
                continue;
            process->end.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            process->end.exit_code =
                WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
            process->reaped = true;
            condition_broadcast(&process->output.changed);
        }
    }
}

int processes_set_up(struct error *err)
{
    sigset_t child;

    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    child_signals = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    if (child_signals < 0)
        return fail_errno(err, "watch for children");
    fiber_spawn(reap, NULL);
    return 0;
}
