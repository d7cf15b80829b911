/* The processes that the host has started, from their start until their record expires. */
#pragma once

#include "guest/agent/process/output.h"
#include "guest/agent/process/spawn.h"
#include "lib/map.h"

#define AUTO_PROCESS AUTO(release_process)

/* One of a process's two streams of output. */
struct outlet {
    struct process *process;
    int fd;
    int childs_fd; /* kept open until the end, so that an exit wakes the agent only once */
    int64_t stream;
    char held[3]; /* the start of a character whose rest has not come */
    size_t held_length;
};

struct process {
    const struct process_start *request;
    char *cwd, *user_name;
    pid_t pid;
    struct cgroup *cgroup; /* NULL once nothing of it runs */

    struct stream *input;      /* NULL once closed */
    struct buffer given_input; /* until it has been written */
    bool input_busy;
    struct outlet outlets[2];
    struct output output; /* whose `changed` announces every other change too */

    bool reaped, ended; /* it has ended once its last output is in `output` as well */
    struct process_exited end;
    int64_t expires;
    TAILQ_ENTRY(process) by_end;
    unsigned references;
};

/* By id. */
extern struct map processes;

int processes_set_up(struct error *err) MUST_CHECK;

/* `call` holds the `process_start`. The caller gets a reference. */
int process_create(struct call *call, struct process **created, struct error *err) MUST_CHECK;
/* By its id, or by its pid in decimal while it runs. */
struct process *process_find(const char *id);
struct process *process_ref(struct process *process);
void release_process(struct process **reference);
/* Takes an ended process off the record before its time. */
void process_forget(struct process *process);

/* Waits for its turn and for room. After `close` the process reads end of file. */
int process_feed(struct process *process, struct bytes data, bool close, struct error *err)
    MUST_CHECK;
