/* The sandbox that a job works in. One that is left over goes when the attempt ends. */
#pragma once

#include "services/builder/job.h"

/* From the job's snapshot, or else its template, in place of any that it has. */
int sandbox_open(struct job *job, const json_t *network_policy, struct error *err) MUST_CHECK;
int sandbox_close(struct job *job, struct error *err) MUST_CHECK;
/* Makes the job's snapshot one of the sandbox as it is now, cached under the job's key. */
int sandbox_keep(struct job *job, struct error *err) MUST_CHECK;
/* The same with just the disk, which is durable on return. Closes the sandbox. */
int sandbox_keep_disk(struct job *job, struct error *err) MUST_CHECK;

/* Takes a command request, which may name a `context` for input. Fails unless it exits with 0. */
int sandbox_run(struct job *job, json_t *request, struct error *err) MUST_CHECK;
/* These act as root. A read appends at most a MiB. */
int sandbox_write(struct job *job, const char *path, struct bytes content, int mode,
                  struct error *err) MUST_CHECK;
int sandbox_read(struct job *job, const char *path, struct buffer *content, struct error *err)
    MUST_CHECK;
/* Logs the hosts that the sandbox was kept from, as far as that can be done. */
void sandbox_explain_denials(struct job *job);
