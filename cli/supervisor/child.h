/* One process of a local stack. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "lib/list.h"
#include "lib/service/settings.h"

/* No account is made for these: a number is all that keeping processes apart takes. */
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

    /* How the watchdog learns that it has not hung. */
    struct child *probe;  /* a program that asks it, or NULL */
    int heartbeat_socket; /* or else a socket to which it writes, or -1 */
    int64_t timeout_ms;
    bool forks_workers;     /* its children are part of it */
    int max_healthy_status; /* of a probe: the highest exit status that stands for an answer */
};

/* Copies `argv`. Its environment starts as this process's PATH and sanitizer options. */
struct child *child_new(const char *name, uid_t uid, gid_t gid, int stop_signal,
                        const char *const *argv);
void child_free(struct child **child);
/* Puts a setting in its environment, unless the value is NULL. */
void child_set_setting(struct child *child, enum setting setting, const char *value);
/* Returns its process, which is sent its stop signal if the caller dies. */
pid_t child_start(const struct child *child);
