/* The command request that `:exec` and commands share. */
#pragma once

#include "schemas/codec/record.h"
#include "services/api/guest/location.h"
#include "services/api/http/input.h"

#define AUTO_INVOCATION AUTO(invocation_done)

struct invocation {
    struct process_start start; /* all but its id; points into the request and the lists */
    struct list argv, env;
};

/* The sandbox's environment comes first, and the request's overrides it. */
int invocation_read(struct request *request, const struct target *target,
                    struct invocation *invocation, struct error *err) MUST_CHECK;
/* Adds the words of an array, which may be absent, to `argv`. */
int invocation_read_words(struct invocation *invocation, const struct input *input,
                          const char *name, struct error *err) MUST_CHECK;
/* Adds the sandbox's environment. */
void invocation_inherit(struct invocation *invocation, const struct target *target);
void invocation_done(struct invocation *invocation);
