/* Tracks each process that the host has started, from its start until its record expires. */
#pragma once

#include "guest/agent/process/output.h"
#include "guest/agent/process/spawn.h"
#include "lib/map.h"

#define AUTO_PROCESS AUTO(release_process)

/* The agent's end of a process's stdout or stderr. */
struct output_pipe {
    struct process *process;
    int fd;
    int child_fd; /* the child's end; kept open so that an exit wakes the agent only once */
    int64_t stream;
    char partial[3]; /* an incomplete UTF-8 character, waiting for its other bytes */
    size_t partial_length;
};

struct process {
    const struct process_start *request;
    char *cwd, *user_name;
    pid_t pid, session;
    struct cgroup *cgroup; /* NULL once it is known to be empty */

    struct stream *input;        /* NULL once closed */
    struct buffer initial_input; /* the request's input, until it has been written */
    bool input_busy;
    struct output_pipe pipes[2];
    struct output output; /* its `changed` condition is also signaled for every other change */

    bool killed;        /* the host has sent it SIGKILL */
    bool reaped, ended; /* `ended` is set once its last output is in `output` too */
    struct process_exited end;
    int64_t expires;
    TAILQ_ENTRY(process) ended_link;
    unsigned references;
};

/* The running processes and the retained ended ones, by id. */
extern struct map processes;

/* Starts reaping child processes. */
int processes_set_up(struct error *err) MUST_CHECK;

/* Starts the process that the call's `process_start` describes. The caller gets a reference. */
int process_create(struct call *call, struct process **created, struct error *err) MUST_CHECK;
/*
 * Finds a process by its id or, while it runs, by its pid in decimal. Returns NULL if there is
 * none.
 */
struct process *process_find(const char *id);
struct process *process_ref(struct process *process);
void release_process(struct process **reference);
/* Sends a signal to the process group of a process that has not ended. */
int process_send_signal(struct process *process, int signal, struct error *err) MUST_CHECK;
/* Removes an ended process's record before it expires. */
void process_remove(struct process *process);

/*
 * Writes to a process's stdin, after any earlier write has finished. If `close` is set, the process
 * then reads end of file.
 */
int process_write_input(struct process *process, struct bytes data, bool close, struct error *err)
    MUST_CHECK;
