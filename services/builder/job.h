/* One attempt at a build, and the calls that it makes to the API. All of them block. */
#pragma once

#include "common/api_client.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "schemas/codec/record.h"

#define AUTO_JOB AUTO(job_done)

/* Set `attempt_id`. */
struct job {
    const char *attempt_id;
    json_t *brief; /* {recipe, attempt, template, resources} */
    const json_t *recipe;
    struct shape shape;
    char step[16]; /* base, a number or finalize */

    struct digest key;     /* in the cache, of the last stage that is done */
    struct id snapshot_id; /* what came of that; empty before the first */
    bool skips_cache;
    bool relies_on_cache; /* no sandbox has started from what the cache gave yet */

    struct id sandbox_id; /* empty while there is none */
    bool has_tools;
    json_t *defaults; /* the sandbox's: {user?, workdir?, env} */
};

void job_done(struct job *job);

/* As api_client_send and api_client_run_operation, with the attempt's token. */
int job_call(struct job *job, struct api_request call, struct error *err) MUST_CHECK;
int job_operate(struct job *job, struct api_request call, struct error *err) MUST_CHECK;
/* Adds a line to the build's log. */
int job_say(struct job *job, struct error *err, const char *format, ...) PRINTF(3, 4) MUST_CHECK;
