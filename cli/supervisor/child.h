/* Describes and starts one child process of the supervisor: a service, a server or a probe. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/error.h"
#include "lib/list.h"
#include "lib/service/settings.h"

/*
 * The user ids that children run as. They need no accounts, because an id is enough to isolate
 * them.
 */
enum user {
    ROOT = 0,
    NODE_USER = 60701,
    GATEWAY_USER = 60702,
    CONTROL_USER = 60703,
    NATS_USER = 60704,
    EVENT_READER_USER = 60705,
    BUILDER_USER = 60706,
};

struct child {
    const char *name;
    struct list argv, environment;
    uid_t uid;
    gid_t gid;
    int stop_signal;
    bool needs_low_port;

    /* How the watchdog checks that the child has not hung. */
    struct child *probe;  /* a program that sends it a request, or NULL */
    int heartbeat_socket; /* a socket to which it sends heartbeats, or -1 */
    int64_t timeout_ms;
    bool forks_workers;     /* its own child processes do its work */
    int max_healthy_status; /* for a probe, the highest exit status that is healthy */
};

/* Copies `argv`. The environment starts with only this process's PATH and sanitizer options. */
struct child *child_new(const char *name, uid_t uid, gid_t gid, int stop_signal,
                        const char *const *argv);
void child_free(struct child **child);
/* Adds a setting to the child's environment, unless `value` is NULL. */
void child_set_setting(struct child *child, enum setting setting, const char *value);
/* Forks and executes the child. It is sent its stop signal if the caller dies. */
int child_start(const struct child *child, pid_t *pid, struct error *err) MUST_CHECK;
