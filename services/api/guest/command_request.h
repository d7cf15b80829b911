/* The command request that `:exec` and commands share. */
#pragma once

#include "schemas/codec/record.h"
#include "services/api/guest/location.h"
#include "services/api/http/input.h"

#define AUTO_COMMAND_REQUEST AUTO(command_request_done)

struct command_request {
    struct process_start start; /* all but its id; points into the request and the lists */
    struct list argv, env;
};

/* The sandbox's environment comes first, and the request's overrides it. */
int command_request_read(struct request *request, const struct target *target,
                         struct command_request *invocation, struct error *err) MUST_CHECK;
/* Adds the words of an array, which may be absent, to `argv`. */
int command_request_read_arguments(struct command_request *invocation, const struct input *input,
                                   const char *name, struct error *err) MUST_CHECK;
/* Adds the sandbox's environment. */
void command_request_inherit_env(struct command_request *invocation, const struct target *target);
void command_request_done(struct command_request *invocation);
