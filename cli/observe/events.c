/* `berth events`: follows or replays an organization's events. */
#include "schemas/events.h"
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"

/* The members of an event's body that its line shows, in this order. */
static const char *const summary_members[] = {"kind", "cause", "desired", "state", "verdict",
                                              "host", "rule",  "error",   NULL};

static void print_line(const json_t *event)
{
    const json_t *body = json_object_get(event, "body");
    const char *type = json_get_text(event, "type");

    printf("%s  %-19s %s", json_get_text(event, "time"), type,
           json_get_text(json_object_get(body, "spec") ?: body, "sandbox_id")
               ?: json_get_text(event, "subject_id"));
    for (const char *const *name = summary_members; *name; name++) {
        AUTO_FREE char *text = text_printable(json_get_text(body, *name) ?: "");

        if (*text && !text_equal(text_after(type, "sandbox."), text))
            printf("  %s", text);
    }
    if (json_get_text(body, "operation_id") && json_get_text(body, "kind"))
        printf("  %s", json_get_text(body, "operation_id"));
}

static int print_event(void *as_json, const char *id UNUSED, const json_t *event, struct error *err)
{
    if (*(bool *)as_json)
        json_dumpf(event, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    else
        print_line(event);
    return finish_line(err);
}

static void add_filter(struct buffer *query, const char *name, const char *value)
{
    AUTO_FREE char *escaped = client_escape(value ?: "");

    if (*escaped)
        buffer_printf(query, "&%s=%s", name, escaped);
}

int command_events(struct invocation *invocation, struct error *err)
{
    bool as_json = false, replay = false, no_follow = false;
    const char *type = NULL, *operation = NULL, *since = NULL;
    const struct usage usage = {"berth events [OPTIONS] [SANDBOX]",
                                "Prints your organization's events as they happen.",
                                .max_operands = 1};
    const struct option_row options[] = {
        {"type", 0, "TYPE",
         "Only events of one type, such as sandbox.running, or one entity, such as sandbox",
         .value = &type},
        {"operation", 0, "ID", "Only the events of this operation", .value = &operation},
        {"since", 0, "DURATION", "Start this long ago, such as 10m", .value = &since},
        {"replay", .flag = &replay, .help = "Start from the oldest event that is kept"},
        {"no-follow", .flag = &no_follow, .help = "Replay the events that are kept, and then exit"},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    AUTO_BUFFER struct buffer path = {0};
    struct id id = {0};

    if (since && replay)
        usage_error("give either --since or --replay");
    if (type && event_check_type(type, err) < 0)
        usage_error("%s", err->message);
    if (operands[0])
        TRY(sandbox_resolve(operands[0], &id, err));
    buffer_printf(&path, "/events?follow=%s", no_follow ? "false" : "true");
    add_filter(&path, "sandbox_id", id.text);
    add_filter(&path, "operation_id", operation);
    add_filter(&path, "type", type);
    add_filter(&path, "since", since);

    int result =
        client_call((struct api_request){"GET", path.data,
                                         .header = replay || no_follow ? "Last-Event-ID: 0" : NULL,
                                         .on_event = print_event, .context = &as_json},
                    err);
    return result == -EPIPE ? 0 : result;
}
