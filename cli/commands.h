/*
 * Every command of `berth`, listed by the folder that defines it. Each returns zero or a negative
 * errno. To add a command, declare it here and give it a row in the table in main.c.
 *
 * Commands are built on three folders that hold no command: client/ calls the API, supervisor/ runs
 * the processes of a local stack, and cluster/ makes keys and certificates.
 */
#pragma once

#include "cli/dispatch.h"

/* sandboxes/ */
int command_create(struct invocation *invocation, struct error *err);
int command_ls(struct invocation *invocation, struct error *err);
int command_inspect(struct invocation *invocation, struct error *err);
int command_rm(struct invocation *invocation, struct error *err);
int command_run(struct invocation *invocation, struct error *err);
int command_exec(struct invocation *invocation, struct error *err);
int command_ps(struct invocation *invocation, struct error *err);
int command_logs(struct invocation *invocation, struct error *err);
int command_signal(struct invocation *invocation, struct error *err);
int command_shell(struct invocation *invocation, struct error *err);
int command_update(struct invocation *invocation, struct error *err);
int command_pause(struct invocation *invocation, struct error *err);
int command_suspend(struct invocation *invocation, struct error *err);
int command_wake(struct invocation *invocation, struct error *err);
int command_stop(struct invocation *invocation, struct error *err);
int command_kill(struct invocation *invocation, struct error *err);
int command_start(struct invocation *invocation, struct error *err);

/* snapshots/ */
int command_checkpoint(struct invocation *invocation, struct error *err);
int command_rollback(struct invocation *invocation, struct error *err);
int command_fork(struct invocation *invocation, struct error *err);
int command_snapshots(struct invocation *invocation, struct error *err);
int command_forget(struct invocation *invocation, struct error *err);
int command_log(struct invocation *invocation, struct error *err);

/* files/ */
int command_cp(struct invocation *invocation, struct error *err);
int command_diff(struct invocation *invocation, struct error *err);
int command_peek(struct invocation *invocation, struct error *err);
int command_restore(struct invocation *invocation, struct error *err);

/* agent/ */
int command_agent(struct invocation *invocation, struct error *err);

/* repo/ */
int command_push(struct invocation *invocation, struct error *err);
int command_pull(struct invocation *invocation, struct error *err);

/* network/ */
int command_forward(struct invocation *invocation, struct error *err);
int command_expose(struct invocation *invocation, struct error *err);
int command_allow(struct invocation *invocation, struct error *err);
int command_deny(struct invocation *invocation, struct error *err);
int command_hosts(struct invocation *invocation, struct error *err);
int command_egress(struct invocation *invocation, struct error *err);
int command_secret(struct invocation *invocation, struct error *err);

/* ssh/ */
int command_ssh(struct invocation *invocation, struct error *err);
int command_ssh_config(struct invocation *invocation, struct error *err);

/* templates/ */
extern const struct command template_commands[];
int command_template_build(struct invocation *invocation, struct error *err);
int command_template_pull(struct invocation *invocation, struct error *err);
int command_refresh(struct invocation *invocation, struct error *err);

/* observe/ */
int command_events(struct invocation *invocation, struct error *err);
int command_df(struct invocation *invocation, struct error *err);
int command_stats(struct invocation *invocation, struct error *err);
int command_trace(struct invocation *invocation, struct error *err);

/* connect/ */
int command_login(struct invocation *invocation, struct error *err);
int command_logout(struct invocation *invocation, struct error *err);
int command_context(struct invocation *invocation, struct error *err);
int command_env(struct invocation *invocation, struct error *err);
int command_mcp(struct invocation *invocation, struct error *err);
int command_open(struct invocation *invocation, struct error *err);

/* help/ */
int command_completion(struct invocation *invocation, struct error *err);

/* admin/ */
int command_node(struct invocation *invocation, struct error *err);
int command_org(struct invocation *invocation, struct error *err);
int command_key(struct invocation *invocation, struct error *err);
int command_pool(struct invocation *invocation, struct error *err);
extern const struct command cluster_commands[];

/* stack/ */
int command_up(struct invocation *invocation, struct error *err);
int command_down(struct invocation *invocation, struct error *err);
int command_doctor(struct invocation *invocation, struct error *err);

/* bench/ */
int command_bench(struct invocation *invocation, struct error *err);
