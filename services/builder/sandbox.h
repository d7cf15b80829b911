/* The sandbox in which a job runs its steps. Any that is left is deleted when the attempt ends. */
#pragma once

#include "services/builder/job.h"

/* Creates a sandbox from the job's origin. Deletes the previous one first. */
int sandbox_create(struct job *job, const json_t *network_policy, struct error *err) MUST_CHECK;
int sandbox_delete(struct job *job, struct error *err) MUST_CHECK;
/* Takes a snapshot, caches it under the job's key, and makes it the job's origin. */
int sandbox_checkpoint(struct job *job, struct error *err) MUST_CHECK;
/* Does the same for the disk alone, which is durable on return. Then deletes the sandbox. */
int sandbox_checkpoint_disk(struct job *job, struct error *err) MUST_CHECK;

/*
 * Runs a command, and fails unless it exits with 0. Takes ownership of `request`, whose `input`
 * may be a {context}, or the {sandbox_id, path} of a file.
 */
int sandbox_run(struct job *job, json_t *request, struct error *err) MUST_CHECK;
/* These access files as root. A read appends at most 1 MiB. */
int sandbox_write(struct job *job, const char *path, struct bytes content, int mode,
                  struct error *err) MUST_CHECK;
int sandbox_read(struct job *job, const char *path, struct buffer *content, struct error *err)
    MUST_CHECK;
/* Adds the hosts that the network policy denied to the build's log. Ignores errors. */
void sandbox_log_denials(struct job *job);
