/* Running other programs, and finding those that were installed with this one. */
#pragma once

#include <sys/types.h>

#include "lib/buffer.h"
#include "lib/error.h"

/* These return a path for the caller to free: beside this program, and in ../share/berth. */
char *program_sibling(const char *name);
char *program_data(const char *name);

/*
 * Runs a program from PATH to its end, and fails unless it exits with 0. Its standard output is
 * appended to `output` unless that is NULL. It inherits only the three standard descriptors. A
 * fiber waits without holding the loop up.
 */
int program_run(const char *const *argv, struct buffer *output, struct error *err) MUST_CHECK;
/* Waits for a child to end, reaps it, and returns its status as waitpid gives it. */
int program_wait(pid_t child, int64_t deadline, int *status) MUST_CHECK;
/* That all of a process has used; 0 if it is gone. */
int64_t program_cpu_us(pid_t pid);
/* "exited with status 1" or "was killed by SIGKILL", for the caller to free. */
char *program_describe_exit(int status);

/* In a new child: undoes this program's handling of signals. */
void program_reset_signals(void);
/* Gives up root for good. */
int program_drop_privileges(uid_t user, gid_t group, struct error *err) MUST_CHECK;
/* Lifts the limit on open descriptors as far as it may go, which for root is past the hard one. */
void program_raise_fd_limit(void);
