/* Reads the description of a command from a request, for `:exec`, sessions and E2B. */
#pragma once

#include "schemas/codec/record.h"
#include "services/api/guest/location.h"
#include "services/api/http/input.h"

#define AUTO_COMMAND_REQUEST AUTO(command_request_done)

struct command_request {
    struct process_start start; /* without the process id; points into the request and the lists */
    struct list argv, env;
};

/* Reads the request's body. Its variables override those of the sandbox. */
int command_request_read(struct request *request, const struct target *target,
                         struct command_request *command, struct error *err) MUST_CHECK;
/* Appends the strings of an optional array field to `argv`. */
int command_request_read_arguments(struct command_request *command, const struct input *input,
                                   const char *name, struct error *err) MUST_CHECK;
/* Appends the sandbox's environment variables to `env`. */
void command_request_inherit_env(struct command_request *command, const struct target *target);
void command_request_done(struct command_request *command);
