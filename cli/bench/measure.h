/* `berth bench`: measurements of a running stack, through its public API. */
#pragma once

#include "cli/client/sandbox.h"

#define AUTO_SAMPLES AUTO(samples_done)
#define AUTO_SANDBOX AUTO(bench_delete_sandbox)

struct bench {
    int64_t rounds;
    const char *state; /* of the stack, if it is on this host and this is root; otherwise NULL */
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
/* Adds a line with p50, p90 and p99 to the results. */
void bench_report(struct bench *bench, const char *measure, const char *unit,
                  struct samples *samples);
void bench_report_one(struct bench *bench, const char *measure, const char *unit, double value);

/* Of one member of each in an array. */
int64_t bench_sum(const json_t *objects, const char *member);
/* Waits until the pool has stopped filling, so that no measurement competes with that. */
int bench_wait_for_pools(struct error *err) MUST_CHECK;
/* Fails unless the command exits with 0. */
int bench_exec(const char *sandbox_id, const char *const *argv, struct error *err) MUST_CHECK;
/* Deletes the sandbox, unless the id is empty. */
void bench_delete_sandbox(struct id *sandbox_id);

/* The benchmarks. */
int bench_create(struct bench *bench, struct error *err);
int bench_pool_miss(struct bench *bench, struct error *err);
int bench_commands(struct bench *bench, struct error *err);
int bench_memory(struct bench *bench, struct error *err);
int bench_checkpoint(struct bench *bench, struct error *err);
int bench_checkpoint_of_files(struct bench *bench, struct error *err);
int bench_long_run(struct bench *bench, struct error *err);
int bench_fork(struct bench *bench, struct error *err);
int bench_snapshot_files(struct bench *bench, struct error *err);
int bench_interpreter(struct bench *bench, struct error *err);
int bench_e2b(struct bench *bench, struct error *err);
int bench_egress(struct bench *bench, struct error *err);
int bench_crowd(struct bench *bench, struct error *err);
int bench_rollouts(struct bench *bench, struct error *err);
