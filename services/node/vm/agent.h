/*
 * The node's own requests to a guest's agent. The guest is untrusted, so every request has a
 * timeout.
 */
#pragma once

#include "services/node/vm/vm.h"

#define AUTO_AGENT_CALL AUTO(agent_call_done)

/* A request that has been sent. */
struct agent_call {
    struct stream *stream; /* NULL once the reply has been awaited */
    const char *name;
    int64_t deadline;
};

void agent_call_done(struct agent_call *call);

/* Takes the VM's idle connection to the agent, or opens a new one. The caller owns it. */
int agent_connect(struct vm *vm, int64_t deadline, struct stream **stream, struct error *err)
    MUST_CHECK;

/* Waits until a booted guest's agent answers. Fails early if the VMM ends. */
int agent_await_boot(struct vm *vm, int64_t deadline, struct error *err) MUST_CHECK;
/*
 * The same for a restored guest. Also reseeds its kernel and closes the connections that it had in
 * the snapshot. Its programs stay frozen until agent_refresh or agent_prime.
 */
int agent_await_restore(struct vm *vm, int64_t deadline, struct error *err) MUST_CHECK;

/*
 * Asks the guest to set its clock, reseed its kernel, and take a sandbox's hostname and machine id.
 * This only sends the request. The guest has done that once agent_await_refresh returns.
 */
int agent_refresh(struct vm *vm, const char *sandbox_id, struct agent_call *call, struct error *err)
    MUST_CHECK;
int agent_await_refresh(struct vm *vm, struct agent_call *call, struct error *err) MUST_CHECK;
/*
 * Freezes the guest's programs, so that none runs in a restored copy before that has been
 * refreshed. Call it before any pause in which memory may be captured. A failure is only logged,
 * and the guest is then captured as it is.
 */
void agent_freeze(struct vm *vm);
/*
 * Sets the clock and unfreezes the programs. Call it after every resume. A failure is only logged.
 */
void agent_thaw(struct vm *vm);
/*
 * Resumes the VM if it is paused, and calls agent_thaw. Succeeds even if the guest does not answer.
 */
int vm_resume_and_thaw(struct vm *vm, struct error *err) MUST_CHECK;
/* Waits until a guest that boots with systemd has started its services. */
int agent_await_services(struct vm *vm, struct error *err) MUST_CHECK;
/* Returns true also if the guest does not say. */
bool agent_has_start_script(struct vm *vm);
/* Runs the image's start script as root, if it has one. Processes that it starts keep running. */
int agent_run_start_script(struct vm *vm, struct error *err) MUST_CHECK;
/*
 * Exercises the code that a sandbox's first requests need, so that it is in memory and, under
 * emulation, already translated.
 */
int agent_prime(struct vm *vm, struct error *err) MUST_CHECK;
/* Makes the guest trust the gateway's certificate authority, if it may intercept TLS. */
int agent_install_ca(struct vm *vm, const struct network_state *network, struct error *err)
    MUST_CHECK;
/* Has the guest write its cached file data to its disk. */
int agent_flush(struct vm *vm, int64_t deadline, struct error *err) MUST_CHECK;
/* Appends up to the first 256 bytes of a file in the guest to `content`. */
int agent_read_file_head(struct vm *vm, const char *path, int64_t deadline, struct buffer *content,
                         struct error *err) MUST_CHECK;
