/* The hour of samples that a sandbox's agent keeps. Asking does not count as using it. */
#pragma once

#include "services/api/guest/agent_connection.h"

struct usage_reader {
    struct link link;
    int count;
};

#define AUTO_USAGE_READER AUTO(usage_reader_done)

/* Refuses unless the sandbox is running. Leaves out samples from before `since_us`. */
int usage_reader_open(struct usage_reader *reader, struct request *request, const char *sandbox_id,
                      int64_t since_us, struct error *err) MUST_CHECK;
/* Oldest first: 1 with a sample that lasts until the next call, or 0 at the end. */
int usage_next(struct usage_reader *reader, const struct usage_sample **sample, struct error *err)
    MUST_CHECK;
void usage_reader_done(struct usage_reader *reader);

int usage_get(struct request *request, struct error *err);
