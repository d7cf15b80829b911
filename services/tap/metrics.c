#include "services/tap/metrics.h"

#include <event2/buffer.h>
#include <event2/http.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/map.h"
#include "lib/net/socket.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define PREFIX "berth_"
#define MAX_LABELS 2
/* The maximum number of series of one metric. */
#define MAX_SERIES 4096
/* A gauge that is not updated for this long is removed, because its node has gone. */
#define GAUGE_EXPIRY MINUTES(60)
#define REQUEST_TIMEOUT_SECONDS 10
#define METRICS_PORT 9464

enum kind { COUNTER, GAUGE, HISTOGRAM };

static const char *const kind_names[] = {"counter", "gauge", "histogram"};
static const double bucket_bounds[] = {0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                       0.5,    1,     2.5,    5,     10,   30,    60,   300};

struct series {
    double value; /* for a histogram, the sum of its samples */
    uint64_t count, buckets[COUNT(bucket_bounds)];
    int64_t updated_at;
};

static struct family {
    const char *name;
    enum kind kind;
    const char *help;
    const char *labels[MAX_LABELS + 1];
    struct map series; /* keyed by their formatted labels, each followed by a comma */
} families[] = {
#define METRIC(constant, name, kind, help, ...) {PREFIX name, kind, help, {__VA_ARGS__}},
#include "services/tap/metrics.def"
#undef METRIC
};

void metric_record(enum metric metric, const char *const *labels, double value)
{
    struct family *family = &families[metric];
    AUTO_BUFFER struct buffer key = {0};

    for (size_t i = 0; labels && labels[i]; i++)
        buffer_printf(&key, "%s=\"%s\",", family->labels[i], labels[i]);

    struct series *series = map_get(&family->series, key.data ?: "");
    if (!series && family->series.count == MAX_SERIES) {
        metric_record(METRIC_TAP_DROPS, TEXTS("series"), 1);
        return;
    }
    if (!series)
        map_put(&family->series, key.data ?: "", series = NEW(struct series));
    series->value = family->kind == GAUGE ? value : series->value + value;
    series->count++;
    series->updated_at = now_ms();
    for (size_t i = 0; i < COUNT(bucket_bounds); i++)
        series->buckets[i] += value <= bucket_bounds[i];
}

static void write_series(struct evbuffer *page, const struct family *family, const char *labels,
                         const struct series *series)
{
    const char *name = family->name;

    if (family->kind != HISTOGRAM) {
        evbuffer_add_printf(page, "%s{%s} %.15g\n", name, labels, series->value);
        return;
    }
    for (size_t i = 0; i < COUNT(bucket_bounds); i++)
        evbuffer_add_printf(page, "%s_bucket{%sle=\"%g\"} %lu\n", name, labels, bucket_bounds[i],
                            series->buckets[i]);
    evbuffer_add_printf(page, "%s_bucket{%sle=\"+Inf\"} %lu\n", name, labels, series->count);
    evbuffer_add_printf(page, "%s_sum{%s} %.15g\n", name, labels, series->value);
    evbuffer_add_printf(page, "%s_count{%s} %lu\n", name, labels, series->count);
}

static void remove_expired_gauges(struct family *family)
{
    for (size_t i = family->series.count; family->kind == GAUGE && i-- > 0;) {
        const struct map_entry *entry = &family->series.entries[i];

        if (now_ms() > ((const struct series *)entry->content)->updated_at + GAUGE_EXPIRY)
            free(map_remove(&family->series, entry->key));
    }
}

static void handle_scrape(struct evhttp_request *request, void *argument UNUSED)
{
    struct evbuffer *page = evhttp_request_get_output_buffer(request);

    for (struct family *family = families; family < families + METRIC_COUNT; family++) {
        remove_expired_gauges(family);
        evbuffer_add_printf(page, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help,
                            family->name, kind_names[family->kind]);
        for (size_t i = 0; i < family->series.count; i++)
            write_series(page, family, family->series.entries[i].key,
                         family->series.entries[i].content);
    }
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

int metrics_serve(struct error *err)
{
    const char *text = setting_given(SETTING_METRICS_ADDRESS);
    struct address address;
    int listener;

    if (!text)
        return 0;
    if (address_parse(&address, text, METRICS_PORT, err) < 0 ||
        socket_listen(&address, &listener, err) < 0)
        return fail_context(err, "--metrics-address %s", text);

    struct evhttp *server = check_allocation(evhttp_new(loop_base()));
    evhttp_set_timeout(server, REQUEST_TIMEOUT_SECONDS);
    evhttp_set_max_headers_size(server, KIB(16));
    evhttp_set_max_body_size(server, 0);
    evhttp_set_cb(server, "/metrics", handle_scrape, NULL);
    return evhttp_accept_socket(server, listener) < 0 ? fail_errno(err, "serve metrics") : 0;
}
