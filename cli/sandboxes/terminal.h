/* Connects the local terminal to a terminal session in a sandbox. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"

struct terminal_end {
    bool disconnected; /* our terminal closed, or a signal told us to exit */
    int exit_status;
    const char *cause; /* as from frame_exit_cause */
};

/* Returns a new object with the size of our terminal, as the API takes it. */
json_t *terminal_size(void);
/*
 * Returns when the session's program exits, or we are disconnected from it. `session` is the API's
 * JSON. This runs the event loop, and takes over SIGINT, SIGTERM and SIGHUP.
 */
int terminal_attach(const json_t *session, struct terminal_end *end, struct error *err) MUST_CHECK;
/*
 * Runs the command that `request` describes on a terminal, and ends it if we are disconnected.
 * Takes `request`.
 */
int terminal_run(const char *sandbox_id, json_t *request, int *exit_status, struct error *err)
    MUST_CHECK;
/* Turns off the modes that a full-screen program leaves on if we are disconnected from it. */
void terminal_reset_modes(void);
