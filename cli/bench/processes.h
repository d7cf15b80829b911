/*
 * Finds the processes of the local stack and measures what they use. The lists are owning lists of
 * process ids, as decimal strings.
 */
#pragma once

#include "lib/list.h"

/* Adds Berth's own services, but not PostgreSQL or NATS. */
void processes_of_services(struct list *pids);
void processes_of_gateway(struct list *pids);
void processes_of_vmms(struct list *pids);

/* Reads the value in kB that follows `key` in /proc/PID/`file`, and returns it in MiB. */
double process_mib(const char *pid, const char *file, const char *key);
/* These return totals. Memory is the PSS, so a page that several processes share counts once. */
double processes_memory_mib(const struct list *pids);
double processes_cpu_ms(const struct list *pids);
