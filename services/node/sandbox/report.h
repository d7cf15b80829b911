/* Saves a sandbox's results on disk, and reports them to the scheduler. */
#pragma once

#include "services/node/sandbox/sandbox.h"

/*
 * Sets the result of the current spec, and saves it if the sandbox has a VM. This fills in the
 * sandbox's id, revision, generation and machine.
 */
void sandbox_set_report(struct sandbox *sandbox, struct sandbox_report report);
/* Publishes the last report as the event named after its state, such as sandbox.suspended. */
void sandbox_publish_report(const struct sandbox *sandbox, struct trace_context trace);
/* Sets the report and then publishes it. */
void sandbox_report(struct sandbox *sandbox, struct sandbox_report report,
                    struct trace_context trace);
/*
 * Saves what a later instance of this service needs to adopt the sandbox's VM. A failure is logged.
 */
void sandbox_save_record(const struct sandbox *sandbox);
