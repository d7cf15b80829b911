/*
 * A CPU as far as a guest's memory depends on it: words, the first for the model and one for each
 * feature that machines of a model may lack. Memory can be restored where none of its words is
 * missing, so new features strand nothing. Snapshots of release 0.1.0 name only the model.
 */
#pragma once

#include "lib/error.h"

/* For the caller to free. */
char *cpu_describe_host(void);
/* Fails with ENOEXEC, naming the first thing that `offered` lacks. */
int cpu_check(const char *needed, const char *offered, struct error *err) MUST_CHECK;
