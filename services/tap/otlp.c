#include "services/tap/otlp.h"

#include <curl/curl.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/clock.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "services/tap/metrics.h"

#define EXPORT_INTERVAL_MS 1000
#define REQUEST_TIMEOUT_SECONDS 10L
/* Both count traces. When more than MAX_WAITING are queued, the oldest are dropped. */
#define MAX_BATCH_SIZE 256
#define MAX_WAITING 8192
#define SPAN_ID_DIGITS 16

enum { SPAN_KIND_INTERNAL = 1 };
enum { STATUS_UNSET = 0, STATUS_ERROR = 2 };

/* The traces to export. Each is an array of ResourceSpans. */
static json_t *queue;

/* `pairs` alternates names and values, and ends with a NULL name. A NULL value is omitted. */
static json_t *attributes_of(const char *const *pairs)
{
    json_t *attributes = json_array();

    for (; *pairs; pairs += 2)
        if (pairs[1])
            json_array_append_new(attributes, json_pack("{s:s,s:{s:o}}", "key", pairs[0], "value",
                                                        "stringValue", json_text(pairs[1])));
    return attributes;
}

static json_t *span_id_of(const char *id)
{
    return json_stringn(digest_of_text(id).text, SPAN_ID_DIGITS);
}

static json_t *nanoseconds(int64_t microseconds)
{
    return json_sprintf("%ld000", microseconds);
}

/*
 * Encodes a span. It is the root if `id` is `operation_id` itself. Takes ownership of `attributes`.
 */
static json_t *span_of(const char *operation_id, const char *id, const struct trace_span *span,
                       const char *error, json_t *attributes)
{
    json_t *encoded = json_pack(
        "{s:s,s:o,s:o*,s:s,s:i,s:o,s:o,s:o,s:{s:i,s:o}}", "traceId", id_digits(operation_id).text,
        "spanId", span_id_of(id), "parentSpanId",
        id == operation_id ? NULL : span_id_of(operation_id), "name", span->type, "kind",
        SPAN_KIND_INTERNAL, "startTimeUnixNano", nanoseconds(span->began_us), "endTimeUnixNano",
        nanoseconds(span->ended_us), "attributes", attributes, "status", "code",
        error ? STATUS_ERROR : STATUS_UNSET, "message", json_text(error ?: ""));

    return json_pack(
        "{s:{s:o},s:[{s:{s:s,s:s},s:[o]}]}", "resource", "attributes",
        attributes_of(TEXTS("service.name", span->service, "service.namespace", "berth")),
        "scopeSpans", "scope", "name", "berth-tap", "version", BERTH_VERSION, "spans", encoded);
}

void otlp_add(const struct operation_outcome *outcome, const struct trace_span *spans, size_t count)
{
    const char *id = outcome->operation_id;
    const struct trace_span root = {
        .service = spans->service,
        .type = operation_kind_name(outcome->kind),
        .began_us = spans->began_us,
        .ended_us = spans[count - 1].ended_us,
    };

    if (!queue || !id_is_valid(id, "op_"))
        return;

    json_t *encoded_spans = json_pack(
        "[o]", span_of(id, id, &root, outcome->error,
                       attributes_of(TEXTS("berth.operation.id", id, "berth.operation.state",
                                           operation_state_name(outcome->state), "berth.sandbox.id",
                                           outcome->sandbox_id, "berth.org.id",
                                           json_get_text(spans->event, "org_id"), "error.type",
                                           outcome->error_code))));
    for (const struct trace_span *span = spans + 1; span < spans + count; span++)
        json_array_append_new(
            encoded_spans,
            span_of(id, json_get_text(span->event, "id"), span,
                    json_get_text(json_object_get(span->event, "body"), "error"),
                    attributes_of(TEXTS("berth.scope", json_get_text(span->event, "scope"),
                                        "berth.cause", span->cause->type))));
    json_array_append_new(queue, encoded_spans);
}

static size_t discard(char *data UNUSED, size_t size, size_t count, void *argument UNUSED)
{
    return size * count;
}

/* A worker_job. Fails with -EAGAIN if the same request may be retried. */
static int post(void *body, struct error *err)
{
    static CURL *curl;
    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    long status = 0;

    curl = curl ?: check_allocation(curl_easy_init());
    if (setting_given(SETTING_OTLP_HEADER))
        headers = curl_slist_append(headers, setting_given(SETTING_OTLP_HEADER));
    curl_easy_setopt(curl, CURLOPT_URL, setting_text(SETTING_OTLP_URL));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, REQUEST_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);

    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_slist_free_all(headers);
    if (result != CURLE_OK)
        return fail(err, EAGAIN, "%s", curl_easy_strerror(result));
    if (status / 100 == 2)
        return 0;
    return fail(err, status == 429 || (status >= 502 && status <= 504) ? EAGAIN : EINVAL,
                "the collector answered %ld", status);
}

static void dequeue(size_t count, bool delivered)
{
    for (size_t i = 0; i < count; i++)
        json_array_remove(queue, 0);
    metric_record(METRIC_TAP_DROPS, TEXTS("traces"), delivered ? 0 : (double)count);
}

static int send_batch(struct error *err)
{
    json_auto_t *request = json_pack("{s:[]}", "resourceSpans");
    size_t count = 0;

    while (count < MAX_BATCH_SIZE && count < json_array_size(queue))
        json_array_extend(json_object_get(request, "resourceSpans"),
                          json_array_get(queue, count++));

    AUTO_FREE char *body = json_serialize(request);
    int result = worker_run(post, body, err);
    if (result != -EAGAIN)
        dequeue(count, result == 0);
    else if (json_array_size(queue) > MAX_WAITING)
        dequeue(json_array_size(queue) - MAX_WAITING, false);
    return result;
}

static void export_periodically(void *argument UNUSED)
{
    for (bool was_failing = false; fiber_sleep(EXPORT_INTERVAL_MS) == 0;) {
        struct error err;
        int result = 0;

        while (json_array_size(queue) > 0 && (result = send_batch(&err)) == 0)
            was_failing = false;
        if (result < 0 && !was_failing)
            log_warning("export traces: %s", err.message);
        was_failing |= result < 0;
    }
}

void otlp_start(void)
{
    if (!setting_given(SETTING_OTLP_URL))
        return;
    queue = json_array();
    fiber_spawn(export_periodically, NULL);
}
