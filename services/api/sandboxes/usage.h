/*
 * Reads the last hour of resource usage, which a sandbox's agent samples and keeps. Reading it does
 * not count as using the sandbox.
 */
#pragma once

#include "services/api/guest/agent_connection.h"

struct usage_reader {
    struct agent_connection connection;
    int count;
};

#define AUTO_USAGE_READER AUTO(usage_reader_done)

/* Refuses unless the sandbox is running. Leaves out samples from before `since_us`. */
int usage_reader_open(struct usage_reader *reader, struct request *request, const char *sandbox_id,
                      int64_t since_us, struct error *err) MUST_CHECK;
/* Gives the samples oldest first, and then NULL. Each is valid until the next call. */
int usage_reader_next(struct usage_reader *reader, const struct usage_sample **sample,
                      struct error *err) MUST_CHECK;
void usage_reader_done(struct usage_reader *reader);

/* The route GET /sandboxes/{sandbox_id}/usage. */
int usage_get(struct request *request, struct error *err);
