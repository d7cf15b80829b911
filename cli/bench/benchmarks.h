/* The benchmarks. Each adds its rows to the results, and deletes the sandboxes that it created. */
#pragma once

#include "cli/bench/measure.h"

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
