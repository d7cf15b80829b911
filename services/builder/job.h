/* The state of one attempt at a build, and its calls to the API. The calls block. */
#pragma once

#include "common/api_client.h"
#include "common/security/build_token.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "schemas/codec/record.h"

#define AUTO_JOB AUTO(job_done)

/* What a sandbox starts from. */
struct origin {
    const char *template;
    struct id snapshot_id; /* if it is not empty, it replaces the template */
    struct shape shape;
    bool is_cached; /* the snapshot is from an earlier build */
};

/* To initialize one, set `attempt_id` and zero the rest. */
struct job {
    const char *attempt_id;
    json_t *description; /* from the API: {recipe, attempt, bases} */
    const json_t *recipe;
    char step[16];  /* "base", a step's number or "finalize" */
    char *triggers; /* for the build_outcome, or NULL */

    struct origin stages[MAX_STAGES + 1]; /* the result of each finished stage */
    struct origin origin;                 /* the result of the last finished step */
    struct digest key;                    /* the cache key of the latest step */
    int64_t used_bytes;                   /* on the release's disk; 0 if that was cached */
    bool skips_cache;
    bool cache_untested; /* the snapshot is from the cache, and has not been started yet */

    struct id sandbox_id; /* empty while there is none */
    bool has_busybox, has_archiver;
    json_t *defaults;   /* read from the sandbox: {user?, workdir?, env} */
    json_t *arguments;  /* read from the sandbox: the values of a Dockerfile's ARGs */
    struct job *source; /* the second sandbox that inputs.h describes, or NULL */
};

void job_done(struct job *job);

bool job_is_dockerfile(const struct job *job);
/* Returns the Dockerfile's escape character, or 0 if the recipe is not from a Dockerfile. */
char job_escape(const struct job *job);
/* Returns the recipe's policy, or NULL. */
const json_t *job_network_policy(const struct job *job);
/* Returns the user in `defaults`, or "". */
const char *job_user(const struct job *job);

/* These call api_client_send and api_client_run_operation with the attempt's token. */
int job_call(struct job *job, struct api_request call, struct error *err) MUST_CHECK;
int job_run_operation(struct job *job, struct api_request call, struct error *err) MUST_CHECK;
/* Adds a line to the build's log. */
int job_log(struct job *job, struct error *err, const char *format, ...) PRINTF(3, 4) MUST_CHECK;
