/*
 * Runs a command in a sandbox as if it were local. Its input, output, signals and exit status are
 * forwarded, and a broken connection is resumed where it left off.
 */
#pragma once

#include "lib/error.h"
#include "lib/id.h"
#include "lib/json.h"

/*
 * Starts the command that `request` describes, and waits until it exits. Takes `request`. The
 * caller must have called client_catch_signals. Input from a terminal is forwarded only if the
 * request has `keep_stdin_open`.
 */
int remote_command_run(const char *sandbox_id, json_t *request, int *exit_status, struct error *err)
    MUST_CHECK;
/*
 * The same for a server whose client is at the other end of our input and output. When that client
 * leaves or we get a signal, the server gets a hangup, so that what it has detached runs on.
 */
int remote_command_relay(const char *sandbox_id, json_t *request, struct error *err) MUST_CHECK;
/* Starts the command with no input, and returns while it runs. Takes `request`. */
int remote_command_detach(const char *sandbox_id, json_t *request, struct id *process_id,
                          struct error *err) MUST_CHECK;
/*
 * Prints the output that the guest has retained for the process at that path of the API. With
 * `follow`, it goes on until the process exits, and sets `exit_status`.
 */
int remote_command_print_output(const char *process_path, bool follow, int *exit_status,
                                struct error *err) MUST_CHECK;
