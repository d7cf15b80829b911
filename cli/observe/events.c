/* `berth events`. */
#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"

/* The members of a body that say most, in the order in which a line shows them. */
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
    return putchar('\n') == EOF || fflush(stdout) != 0 ? fail_errno(err, "write") : 0;
}

static void add_filter(struct buffer *query, const char *name, const char *value)
{
    AUTO_FREE char *escaped = client_escape(value ?: "");

    if (*escaped)
        buffer_printf(query, "&%s=%s", name, escaped);
}

int command_events(int argc, char **argv, struct error *err)
{
    bool as_json = false, replay = false, no_follow = false;
    const char *type = NULL, *operation = NULL, *since = NULL;
    const struct usage usage = {"berth events [OPTIONS] [SANDBOX]",
                                "Prints your organization's events as they happen.", 0, 1};
    const struct option_row options[] = {
        {"type", 0, "TYPE",
         "Only events such as sandbox.running, or all of an entity such as sandbox",
         .value = &type},
        {"operation", 0, "ID", "Only those of an operation", .value = &operation},
        {"since", 0, "DURATION", "Start from so long ago, such as 10m", .value = &since},
        {"replay", .flag = &replay, .help = "Start from the oldest event that is kept"},
        {"no-follow", .flag = &no_follow, .help = "Replay, and stop at the newest"},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    AUTO_BUFFER struct buffer path = {0};
    struct id id = id_copy(operands[0]);

    /* A sandbox's events outlive it, so a whole id is not looked up. */
    if (operands[0] && !id_is_valid(operands[0], "sbx_"))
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
