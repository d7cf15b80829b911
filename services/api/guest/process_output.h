/*
 * Reads one process's output from the agent. If the connection breaks, the reader reconnects and
 * resumes, without losing or repeating output.
 *
 * A sandbox's timeline is a number that rises whenever it is rolled back or recovered. That
 * replaces its processes, so the reader then reports a gap.
 */
#pragma once

#include "services/api/guest/agent_connection.h"

#define AUTO_PROCESS_READER AUTO(process_reader_done)

/* The caller sets `request`, `target` and `process_id`, and either `start` or `after`. */
struct process_reader {
    struct request *request;
    struct target *target;
    const char *process_id;
    const struct process_start *start; /* NULL once the process is known to exist */
    /* The cursor of the last output or gap read. 0 reads from the start, and -1 only new output. */
    int64_t after;
    /* The timeline at the last attach. It is used to detect a rollback if there is no cursor. */
    bool has_timeline;
    int64_t timeline;

    struct agent_connection connection;
    int64_t pid;    /* 0 if the process does not exist in the current timeline */
    int64_t newest; /* the cursor of the newest output at the last attach, or -1 if unknown */
    bool rewound;   /* the current frame is a gap caused by a rollback or a recovery */
    bool gap_pending;
};

/* Starts the process if `start` is set, and attaches to it. */
int process_reader_attach(struct process_reader *reader, struct error *err) MUST_CHECK;
/*
 * Reads the next frame into `connection.frame`: a `process_output`, `process_gap` or
 * `process_exited`, or a `process_started` after a reconnect. Fails with -ETIMEDOUT at the
 * deadline.
 */
int process_reader_next(struct process_reader *reader, int64_t deadline, struct error *err)
    MUST_CHECK;
/* The same without a deadline, for a caller that collects all output. A rollback is an error. */
int process_reader_next_unless_rewound(struct process_reader *reader, struct error *err) MUST_CHECK;
void process_reader_done(struct process_reader *reader);

/* Returns the API's `reason` for the current gap. */
const char *gap_reason_of(const struct process_reader *reader);
/* Returns the API's `status` for a process that has ended. */
const char *exit_status_of(const struct process_exited *end);
/* Adds the field `reason` to the object if the process ran out of memory. */
void exit_reason_add(json_t *object, const struct process_exited *end);
