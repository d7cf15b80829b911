/* The state of one attempt at a build, and its calls to the API. The calls block. */
#pragma once

#include "common/api_client.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "schemas/codec/record.h"

#define AUTO_JOB AUTO(job_done)

/* To initialize one, set `attempt_id` and zero the rest. */
struct job {
    const char *attempt_id;
    json_t *description; /* from the API: {recipe, attempt, template, resources} */
    const json_t *recipe;
    struct shape shape;
    char step[16]; /* "base", a step's number or "finalize" */

    struct digest key;     /* the cache key of the latest stage */
    struct id snapshot_id; /* the result of the last finished stage; empty before the first */
    bool skips_cache;
    bool cache_untested; /* the snapshot is from the cache, and has not been started yet */

    struct id sandbox_id; /* empty while there is none */
    bool has_tools;
    json_t *defaults; /* read from the sandbox: {user?, workdir?, env} */
};

void job_done(struct job *job);

/* These call api_client_send and api_client_run_operation with the attempt's token. */
int job_call(struct job *job, struct api_request call, struct error *err) MUST_CHECK;
int job_run_operation(struct job *job, struct api_request call, struct error *err) MUST_CHECK;
/* Adds a line to the build's log. */
int job_log(struct job *job, struct error *err, const char *format, ...) PRINTF(3, 4) MUST_CHECK;
