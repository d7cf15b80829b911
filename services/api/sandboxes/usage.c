#include "services/api/sandboxes/usage.h"

#include <sys/param.h>

#include "db/sandboxes.h"

/* An agent keeps far fewer than this, so one that sends more is misbehaving. */
#define MAX_SAMPLES 10000

int usage_reader_open(struct usage_reader *reader, struct request *request, const char *sandbox_id,
                      int64_t since_us, struct error *err)
{
    AUTO_TARGET struct target target = {USE_MONITOR};
    int64_t created_us;

    TRY(target_find(request, sandbox_id, &target, err));
    /* Samples from before the sandbox was created belong to the snapshot that it came from. */
    TRY(db_sandbox_get_creation_time(sandbox_id, &created_us, err));
    since_us = MAX(since_us, created_us);
    TRY(agent_connection_open(&reader->connection, request, &target, err));
    return agent_connection_send(&reader->connection, MESSAGE(usage_query, since_us), err);
}

int usage_reader_next(struct usage_reader *reader, const struct usage_sample **sample,
                      struct error *err)
{
    bool ended;

    TRY(agent_connection_next(&reader->connection, TYPE(usage_sample), &ended, err));
    *sample = RECORD_AS(usage_sample, reader->connection.frame);
    if (*sample && ++reader->count > MAX_SAMPLES)
        return agent_connection_reject_frame(&reader->connection, err);
    return 0;
}

void usage_reader_done(struct usage_reader *reader)
{
    agent_connection_close(&reader->connection);
}

static json_t *sample_view(const struct usage_sample *sample)
{
    return json_pack(
        "{s:s,s:I,s:I,s:I,s:I,s:I,s:I}", "time", timestamp_of(sample->time_us).text,
        "cpu_millicores", (json_int_t)sample->cpu_millicores, "memory_used_bytes",
        (json_int_t)sample->memory_used, "memory_cached_bytes", (json_int_t)sample->memory_cached,
        "memory_total_bytes", (json_int_t)sample->memory_total, "disk_used_bytes",
        (json_int_t)sample->disk_used, "disk_total_bytes", (json_int_t)sample->disk_total);
}

int usage_get(struct request *request, struct error *err)
{
    AUTO_USAGE_READER struct usage_reader reader = {0};
    json_auto_t *samples = json_array();
    const struct usage_sample *sample;

    TRY(usage_reader_open(&reader, request, request_parameter(request, "sandbox_id"), 0, err));
    TRY(usage_reader_next(&reader, &sample, err));
    while (sample) {
        TRY(request_append_item(request, samples, sample_view(sample), err));
        TRY(usage_reader_next(&reader, &sample, err));
    }
    return reply_json(request, 200, json_pack("{s:O}", "samples", samples));
}
