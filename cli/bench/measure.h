/* What all benchmarks share: collecting samples, reporting results, and using sandboxes. */
#pragma once

#include "lib/error.h"
#include "lib/id.h"
#include "lib/json.h"

#define AUTO_SAMPLES AUTO(samples_done)
#define AUTO_SANDBOX AUTO(bench_delete_sandbox)

struct bench {
    int64_t rounds;
    const char *state; /* the state directory, if we are root on the stack's host; or NULL */
    json_t *results;
};

struct samples {
    double *values;
    size_t count;
};

void samples_add(struct samples *samples, double value);
/* Adds the milliseconds since a reading of now_us(). */
void samples_add_time(struct samples *samples, int64_t began_us);
void samples_done(struct samples *samples);
/* Sorts the samples, and adds a row with their p50, p90 and p99 to the results. */
void bench_report(struct bench *bench, const char *measure, const char *unit,
                  struct samples *samples);
void bench_report_one(struct bench *bench, const char *measure, const char *unit, double value);

/* Returns the sum of one integer member, such as "capacity.vcpu", over an array of objects. */
int64_t bench_sum(const json_t *objects, const char *member);
/* Waits until the warm pools have stopped filling, so that they do not disturb a measurement. */
int bench_wait_for_pools(struct error *err) MUST_CHECK;
/* Runs a command in a sandbox, and fails unless it exits with 0. */
int bench_exec(const char *sandbox_id, const char *const *argv, struct error *err) MUST_CHECK;
/* Deletes the sandbox and empties the id. Does nothing if the id is already empty. */
void bench_delete_sandbox(struct id *sandbox_id);
