/* What the node itself asks of a guest's agent, which it does not trust to answer. */
#pragma once

#include "services/node/vm/vm.h"

/* The VM's idle connection, or a new one, for the caller to own. */
int agent_connect(struct vm *vm, int64_t deadline, struct stream **stream, struct error *err)
    MUST_CHECK;

/*
 * Both give up early if the VMM ends. The second also reseeds the guest's kernel and drops its
 * former connections; its programs stay frozen until agent_refresh or agent_prime.
 */
int agent_await_boot(struct vm *vm, int64_t deadline, struct error *err) MUST_CHECK;
int agent_await_restore(struct vm *vm, int64_t deadline, struct error *err) MUST_CHECK;

/* Sets the clock, reseeds the kernel, and gives the guest the identity of a sandbox. */
int agent_refresh(struct vm *vm, const char *sandbox_id, struct error *err) MUST_CHECK;
/*
 * Before any pause in which the guest's memory may be captured: stops its programs, so that none
 * runs in a copy before that has been refreshed. A guest that does not comply is captured as it is.
 */
void agent_freeze(struct vm *vm);
/* After every resume: sets the clock, and lets the programs go on. */
void agent_thaw(struct vm *vm);
/* After a boot: runs the image's start script as root, if it has one. What that starts lives on. */
int agent_run_start_script(struct vm *vm, struct error *err) MUST_CHECK;
/* Runs what a sandbox's first requests will, so that they find it in memory and translated. */
int agent_prime(struct vm *vm, struct error *err) MUST_CHECK;
/* Has the guest trust the gateway's certificate authority, if the policy intercepts TLS. */
int agent_install_ca(struct vm *vm, const struct network_state *network, struct error *err)
    MUST_CHECK;
int agent_flush(struct vm *vm, int64_t deadline, struct error *err) MUST_CHECK;
/* Appends the first line or so of a file. */
int agent_read_file_head(struct vm *vm, const char *path, int64_t deadline, struct buffer *content,
                         struct error *err) MUST_CHECK;
