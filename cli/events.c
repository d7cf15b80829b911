/* `berth events`. */
#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "cli/table.h"
#include "lib/alloc.h"
#include "lib/settings.h"

static int print_event(void *as_json, const char *id UNUSED, const json_t *event, struct error *err)
{
    const json_t *body = json_object_get(event, "body");
    AUTO_FREE char *error = text_printable(json_get_text(body, "error") ?: "");

    if (*(bool *)as_json)
        json_dumpf(event, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    else
        printf("%s  %-19s %s%s%s", json_get_text(event, "time"), json_get_text(event, "type"),
               json_get_text(json_object_get(body, "spec") ?: body, "sandbox_id")
                   ?: json_get_text(event, "subject_id"),
               *error ? "  " : "", error);
    return putchar('\n') == EOF || fflush(stdout) != 0 ? fail_errno(err, "write") : 0;
}

int command_events(int argc, char **argv, struct error *err)
{
    bool as_json = false, replay = false, no_follow = false;
    const char *type = NULL;
    const struct usage usage = {"berth events [OPTIONS] [SANDBOX]",
                                "Prints your organization's events as they happen.", 0, 1};
    const struct option_row options[] = {
        {"type", 0, "TYPE",
         "Only events such as sandbox.running, or all of an entity such as sandbox",
         .value = &type},
        {"replay", .flag = &replay, .help = "Start from the oldest event that is kept"},
        {"no-follow", .flag = &no_follow, .help = "Replay, and stop at the newest"},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = settings_parse(FOR_CLIENT, &usage, options, argc, argv);
    AUTO_FREE char *escaped_type = client_escape(type ?: "");
    struct id id = {""};

    if (operands[0])
        TRY(sandbox_resolve(operands[0], &id, err));

    int result =
        client_call((struct call){"GET",
                                  PATH("/events?follow=%s%s%s%s%s", no_follow ? "false" : "true",
                                       type ? "&type=" : "", escaped_type,
                                       operands[0] ? "&sandbox_id=" : "", id.text),
                                  .header = replay || no_follow ? "Last-Event-ID: 0" : NULL,
                                  .on_event = print_event, .context = &as_json},
                    err);
    return result == -EPIPE ? 0 : result;
}
