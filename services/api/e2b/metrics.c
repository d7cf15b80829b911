#include "services/api/e2b/metrics.h"

#include <sys/param.h>

#include "services/api/e2b/views.h"
#include "services/api/link.h"

#define LAST_SECOND (INT64_MAX / 1000000 - 1)
/* Far more than an agent keeps. */
#define MOST_SAMPLES 10000

static json_t *metric_view(const struct usage_sample *sample, int64_t vcpu)
{
    return json_pack(
        "{s:s,s:I,s:I,s:f,s:I,s:I,s:I,s:I,s:I}", "timestamp", timestamp_of(sample->time_us).text,
        "timestampUnix", (json_int_t)(sample->time_us / 1000000), "cpuCount", (json_int_t)vcpu,
        "cpuUsedPct", MIN(100, (double)sample->cpu_millicores / 10 / (double)vcpu), "memUsed",
        (json_int_t)sample->memory_used, "memTotal", (json_int_t)sample->memory_total, "memCache",
        (json_int_t)sample->memory_cached, "diskUsed", (json_int_t)sample->disk_used, "diskTotal",
        (json_int_t)sample->disk_total);
}

int e2b_metrics(struct request *request, struct error *err)
{
    struct input query = input_of_query(request);
    AUTO_TARGET struct target target = {FOR_WATCHING};
    json_auto_t *metrics = json_array();
    AUTO_LINK struct link link = {0};
    AUTO_ROWS PGresult *row = NULL;
    int64_t start = 0, end = LAST_SECOND;
    struct id id;
    int more;

    TRY(input_integer(&query, "start", MAY, 0, LAST_SECOND, &start, err));
    TRY(input_integer(&query, "end", MAY, 0, LAST_SECOND, &end, err));
    TRY(e2b_load(request, &id, &row, err));
    if (!db_boolean(row, 0, "is_running"))
        return reply_json(request, 200, TAKE(metrics));

    /* Earlier samples are those of the snapshot that the sandbox came from. */
    int64_t since_us = MAX(start * 1000000, db_integer(row, 0, "created_us"));
    TRY(target_find(request, id.text, &target, err));
    TRY(link_open(&link, request, &target, err));
    TRY(link_send(&link, MESSAGE(usage_query, since_us), err));
    for (int count = 0; (more = link_next(&link, TYPE(usage_sample), err)) > 0; count++) {
        const struct usage_sample *sample = link.frame;

        if (count == MOST_SAMPLES)
            return link_distrust(&link, err);
        if (sample->time_us / 1000000 <= end)
            json_array_append_new(metrics, metric_view(sample, db_integer(row, 0, "vcpu")));
    }
    return more ?: reply_json(request, 200, TAKE(metrics));
}
