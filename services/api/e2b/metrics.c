#include "services/api/e2b/metrics.h"

#include <sys/param.h>

#include "services/api/e2b/views.h"
#include "services/api/sandboxes/usage.h"

#define LAST_SECOND (INT64_MAX / 1000000 - 1)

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
    json_auto_t *metrics = json_array();
    AUTO_USAGE_READER struct usage_reader reader = {0};
    AUTO_ROWS struct e2b_sandbox_row *row = NULL;
    int64_t start = 0, end = LAST_SECOND;
    const struct usage_sample *sample;
    struct id id;

    TRY(input_integer(&query, "start", FIELD_OPTIONAL, 0, LAST_SECOND, &start, err));
    TRY(input_integer(&query, "end", FIELD_OPTIONAL, 0, LAST_SECOND, &end, err));
    TRY(e2b_load(request, &id, &row, err));
    if (!row->is_running)
        return reply_json(request, 200, TAKE(metrics));

    TRY(usage_reader_open(&reader, request, id.text, start * 1000000, err));
    for (;;) {
        TRY(usage_reader_next(&reader, &sample, err));
        if (!sample)
            return reply_json(request, 200, TAKE(metrics));
        if (sample->time_us / 1000000 <= end)
            TRY(request_append_item(request, metrics, metric_view(sample, row->vcpu), err));
    }
}
