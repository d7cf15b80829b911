/* The subcommands. Each returns an exit status, or fails; `argv[0]` is its own name. */
#pragma once

#include <limits.h>

#include "lib/error.h"

/* Apart from the statuses that a guest's programs commonly have, as with env(1). */
#define EXIT_BERTH_FAILED 125
#define UNLIMITED_OPERANDS INT_MAX

int command_run(int argc, char **argv, struct error *err);
int command_create(int argc, char **argv, struct error *err);
int command_ls(int argc, char **argv, struct error *err);
int command_exec(int argc, char **argv, struct error *err);
int command_shell(int argc, char **argv, struct error *err);
int command_forward(int argc, char **argv, struct error *err);
int command_expose(int argc, char **argv, struct error *err);
int command_cp(int argc, char **argv, struct error *err);
int command_rm(int argc, char **argv, struct error *err);
int command_pause(int argc, char **argv, struct error *err);
int command_suspend(int argc, char **argv, struct error *err);
int command_wake(int argc, char **argv, struct error *err);
int command_stop(int argc, char **argv, struct error *err);
int command_kill(int argc, char **argv, struct error *err);
int command_start(int argc, char **argv, struct error *err);
int command_checkpoint(int argc, char **argv, struct error *err);
int command_rollback(int argc, char **argv, struct error *err);
int command_fork(int argc, char **argv, struct error *err);
int command_log(int argc, char **argv, struct error *err);
int command_snapshots(int argc, char **argv, struct error *err);
int command_forget(int argc, char **argv, struct error *err);
int command_update(int argc, char **argv, struct error *err);
int command_stats(int argc, char **argv, struct error *err);
int command_diff(int argc, char **argv, struct error *err);
int command_peek(int argc, char **argv, struct error *err);
int command_restore(int argc, char **argv, struct error *err);
int command_template(int argc, char **argv, struct error *err);
int command_pool(int argc, char **argv, struct error *err);
int command_secret(int argc, char **argv, struct error *err);
int command_egress(int argc, char **argv, struct error *err);
int command_trace(int argc, char **argv, struct error *err);
int command_open(int argc, char **argv, struct error *err);
int command_mcp(int argc, char **argv, struct error *err);
int command_events(int argc, char **argv, struct error *err);
int command_up(int argc, char **argv, struct error *err);
int command_down(int argc, char **argv, struct error *err);
int command_env(int argc, char **argv, struct error *err);
int command_refresh(int argc, char **argv, struct error *err);
int command_doctor(int argc, char **argv, struct error *err);
int command_bench(int argc, char **argv, struct error *err);
int command_node(int argc, char **argv, struct error *err);
int command_org(int argc, char **argv, struct error *err);
int command_key(int argc, char **argv, struct error *err);
int command_cluster(int argc, char **argv, struct error *err);
