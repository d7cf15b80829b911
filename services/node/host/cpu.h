/*
 * Decides whether a snapshot's memory can be restored on this host's CPU. A CPU is described by a
 * list of words: its model, and then each feature that some CPUs of that model lack. Memory can be
 * restored if no word is missing, so extra features do no harm. Snapshots made by release 0.1.0
 * name only the model.
 */
#pragma once

#include "lib/error.h"

/* Returns the description of the host's CPU, which the caller frees. */
char *cpu_describe_host(void);
/* Fails with -ENOEXEC, naming the first word of `needed` that `offered` lacks. */
int cpu_check(const char *needed, const char *offered, struct error *err) MUST_CHECK;
