/* `berth trace`: draws a timeline of an operation from the events that it caused. */
#include <sys/param.h>

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "common/trace_spans.h"

#define BAR_WIDTH 36

static int collect_event(void *events, const char *id UNUSED, const json_t *event,
                         struct error *err UNUSED)
{
    json_array_append(events, (json_t *)event);
    return 0;
}

static int replay(const char *filter, json_t *events, struct error *err)
{
    return client_call((struct api_request){"GET", API_PATH("/events?follow=false&%s", filter),
                                            .header = "Last-Event-ID: 0", .on_event = collect_event,
                                            .context = events},
                       err);
}

/* `reference` is an operation's id, or a sandbox whose latest operation is wanted. */
static int find_operation(const char *reference, struct id *operation_id, struct error *err)
{
    json_auto_t *requests = json_array();
    struct id id = id_copy(reference);

    if (id_is_valid(reference, "op_")) {
        *operation_id = id;
        return 0;
    }
    TRY(sandbox_resolve(reference, &id, err));
    TRY(replay(API_PATH("type=sandbox.requested&sandbox_id=%s", id.text), requests, err));
    *operation_id =
        id_copy(json_get_text(json_array_get(requests, json_array_size(requests) - 1), "trace"));
    if (!*operation_id->text)
        return fail(err, ENOENT, "the history has no operation of %s", id.text);
    return 0;
}

static void draw_span(const struct trace_span *span, int64_t began_us, int64_t total_us)
{
    int64_t from = MIN((span->began_us - began_us) * BAR_WIDTH / total_us, BAR_WIDTH - 1);
    int64_t to = MAX((span->ended_us - began_us) * BAR_WIDTH / total_us, from + 1);
    AUTO_FREE char *service = text_printable(text_after(span->service, "berth-") ?: span->service);
    AUTO_FREE char *type = text_printable(span->type);

    printf("%-10s %-19s %9.1f ms  ", service, type,
           (double)(span->ended_us - span->began_us) / 1000);
    for (int64_t column = 0; column < to; column++)
        fputs(column < from ? " " : span->cause ? "█" : "▏", stdout);
    putchar('\n');
}

static void draw(const json_t *operation, const json_t *events)
{
    size_t count;
    AUTO_FREE struct trace_span *spans = trace_spans_from_events(events, &count);
    int64_t total_us = 1;
    const char *failure = json_get_text(json_object_get(operation, "terminal_error"), "message");
    AUTO_FREE char *error = text_printable(failure ?: "");

    for (size_t i = 0; i < count; i++)
        total_us = MAX(total_us, spans[i].ended_us - spans[0].began_us);
    printf("%s of %s: %s, %.1f ms\n%s%s\n", json_get_text(operation, "kind"),
           json_get_text(operation, "target_id"), json_get_text(operation, "state"),
           (double)total_us / 1000, error, failure ? "\n" : "");
    for (size_t i = 0; i < count; i++)
        draw_span(&spans[i], spans[0].began_us, total_us);
}

static void print_spans(const json_t *events)
{
    size_t count;
    AUTO_FREE struct trace_span *spans = trace_spans_from_events(events, &count);
    json_auto_t *items = json_array();

    for (const struct trace_span *span = spans; span < spans + count; span++)
        json_array_append_new(items,
                              json_pack("{s:s,s:s,s:I,s:I}", "service", span->service, "type",
                                        span->type, "began_us", (json_int_t)span->began_us,
                                        "ended_us", (json_int_t)span->ended_us));
    print_json(items);
}

int command_trace(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth trace [OPTIONS] OPERATION | SANDBOX",
        "Shows how long each service took in an operation, or in a sandbox's latest operation.",
        .min_operands = 1, .max_operands = 1};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    const char *const *operands = command_parse(invocation, &usage, options);
    json_auto_t *events = json_array();
    json_auto_t *operation = NULL;
    struct id id;

    TRY(find_operation(operands[0], &id, err));
    TRY(client_call(
        (struct api_request){"GET", API_PATH("/operations/%s", id.text), .reply = &operation},
        err));
    TRY(replay(API_PATH("operation_id=%s", id.text), events, err));
    if (json_array_size(events) == 0)
        return fail(err, ENOENT, "the history no longer has the events of %s", id.text);
    if (as_json)
        print_spans(events);
    else
        draw(operation, events);
    return 0;
}
