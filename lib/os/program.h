/* Running other programs, and finding those that were installed with this one. */
#pragma once

#include <sys/types.h>

#include "lib/buffer.h"
#include "lib/error.h"

/* These return a path next to this program, and in ../share/berth. The caller frees it. */
char *program_sibling(const char *name);
char *program_data(const char *name);

/*
 * Runs a program from PATH to completion, and fails unless it exits with 0. Appends its standard
 * output to `output` unless that is NULL. The program inherits only the three standard descriptors.
 * Other fibers run meanwhile.
 */
int program_run(const char *const *argv, struct buffer *output, struct error *err) MUST_CHECK;
/*
 * Waits for a child to exit and reaps it. `status` is as for waitpid, and may be NULL. After
 * -ETIMEDOUT or -ECANCELED the child has not been reaped.
 */
int program_wait(pid_t child, int64_t deadline, int *status) MUST_CHECK;
/* Returns the CPU time used by all threads of a process, or 0 if it is gone. */
int64_t program_cpu_us(pid_t pid);
/* Returns text such as "exited with status 1" or "was killed by SIGKILL". The caller frees it. */
char *program_describe_exit(int status);

/* Restores default signal handling and an empty signal mask. Call it in a new child. */
void program_reset_signals(void);
/* Switches permanently from root to the given user and group. */
int program_drop_privileges(uid_t user, gid_t group, struct error *err) MUST_CHECK;
/* Raises the limit on open descriptors as far as possible. Root can also raise the hard limit. */
void program_raise_fd_limit(void);
