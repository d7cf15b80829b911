/* Following one process's output, without gap or repeat, through connections that break. */
#pragma once

#include "services/api/guest/agent_connection.h"

#define AUTO_PROCESS_READER AUTO(process_reader_done)

/* Set `request`, `target` and `process_id`, and `start` or `after`. */
struct process_reader {
    struct request *request;
    struct target *target;
    const char *process_id;
    const struct process_start *start; /* NULL once the process is known to exist */
    /* The cursor of the last output or gap that was read; 0 for the start, -1 for new output. */
    int64_t after;
    /* The sandbox's timeline when the process was last asked for. It counts if there is no cursor.
     */
    bool has_timeline;
    int64_t timeline;

    struct agent_connection link;
    int64_t pid;  /* 0 if the process is from a time that has been undone */
    bool rewound; /* the frame is a gap, because the sandbox was rolled back or recovered */
    bool owes_gap;
};

/* Starts the process if need be, and attaches. */
int process_reader_attach(struct process_reader *follower, struct error *err) MUST_CHECK;
/*
 * Reads the next `process_output`, `process_gap` or `process_exited` into the link's frame, or a
 * `process_started` after it has had to attach again. Nothing by the deadline is -ETIMEDOUT.
 */
int process_reader_next(struct process_reader *follower, int64_t deadline, struct error *err)
    MUST_CHECK;
/* The same with no deadline, for a caller that gathers output and so cannot start it again. */
int process_reader_next_unless_rewound(struct process_reader *follower, struct error *err)
    MUST_CHECK;
void process_reader_done(struct process_reader *follower);

/* Why the frame is a gap, in the API's word. */
const char *gap_reason_of(const struct process_reader *follower);
/* How a process ended, in the API's word. */
const char *exit_status_of(const struct process_exited *end);
/* Adds `reason` to an object if there is more to say of the end. */
void exit_reason_add(json_t *object, const struct process_exited *end);
