/* The processes of a stack on this host, and what they use. Lists hold their ids, as new texts. */
#pragma once

#include "lib/list.h"

/* Berth's own, and so not PostgreSQL or NATS. */
void processes_of_services(struct list *pids);
void processes_of_vmms(struct list *pids);

/* A line of a file under /proc/PID that gives kB. */
double process_mib(const char *pid, const char *file, const char *key);
/* Sums. Memory is proportional: a page that several share counts once in all. */
double processes_memory_mib(const struct list *pids);
double processes_cpu_ms(const struct list *pids);
