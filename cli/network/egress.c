/* `berth egress`: lists the gateway's decisions on a sandbox's outbound connections. */
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/clock.h"
#include "schemas/lifecycle.h"

/* A decision reaches the list a little after its event, so following starts this far back. */
#define OVERLAP MINUTES(1)
#define RECONNECT_TIMEOUT MINUTES(5)
#define RECONNECT_INTERVAL_MS 500
#define LINE_FORMAT "%-19.19s%s  %-7s  %-8s  %-32s  %-5s  %s"

struct follower {
    bool as_json, sandbox_is_deleted;
    json_t *listed;         /* an object whose keys are the ids of the decisions in the list */
    char cursor_header[64]; /* a Last-Event-ID header, or empty before any event */
};

static int print_decision(const struct follower *follower, const json_t *decision,
                          struct error *err)
{
    int64_t port = json_get_integer(decision, "port");
    const char *error = json_get_text(decision, "error");

    if (follower->as_json) {
        json_dumpf(decision, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        return finish_line(err);
    }

    AUTO_FREE char *line =
        xasprintf(LINE_FORMAT "%s%s", json_get_text(decision, "time"), "Z",
                  json_get_text(decision, "verdict"), json_get_text(decision, "protocol"),
                  json_get_text(decision, "host"), port ? DECIMAL(port) : "-",
                  json_get_text(decision, "rule"), error ? ": " : "", error ?: "");
    AUTO_FREE char *safe = text_printable(line);
    fputs(safe, stdout);
    return finish_line(err);
}

/* Returns the decision in an egress.decided, in the form that the list has. */
static json_t *decision_of_event(const json_t *body)
{
    json_t *decision =
        json_pack("{s:s}", "time", timestamp_of(json_get_integer(body, "time_us")).text);

    for (const char *const *name = TEXTS("decision_id", "protocol", "host", "verdict", "rule",
                                         "credential_rule", "error");
         *name; name++)
        json_object_set_new(decision, *name, json_text(json_get_text(body, *name)));
    for (const char *const *name = TEXTS("port", "bytes_sent", "bytes_received", "skipped"); *name;
         name++)
        json_object_set_new(decision, *name, json_integer(json_get_integer(body, *name)));
    if (json_get_integer(body, "port") == 0)
        json_object_set_new(decision, "port", json_null());
    return decision;
}

static int on_event(void *context, const char *id, const json_t *event, struct error *err)
{
    struct follower *follower = context;
    const char *type = json_get_text(event, "type");
    const json_t *body = json_object_get(event, "body");

    FORMAT(follower->cursor_header, "Last-Event-ID: %s", id);
    if (text_equal(type, "operation.finished") &&
        text_equal(json_get_text(body, "kind"), operation_kind_name(OP_DELETE))) {
        follower->sandbox_is_deleted = true;
        return fail(err, ECANCELED, "no more events are needed");
    }
    if (!text_equal(type, "egress.decided") || json_is_true(json_object_get(body, "repeated")) ||
        json_object_get(follower->listed, json_get_text(body, "decision_id")))
        return 0;

    json_auto_t *decision = decision_of_event(body);
    return print_decision(follower, decision, err);
}

/* Prints the decisions in the sandbox's events, and resumes the stream if it breaks. */
static int follow_events(struct follower *follower, const char *sandbox_id, int64_t listed_at,
                         struct error *err)
{
    for (int64_t deadline = NO_DEADLINE;; fiber_sleep(RECONNECT_INTERVAL_MS)) {
        const char *cursor = *follower->cursor_header ? follower->cursor_header : NULL;
        int64_t connected_at = now_ms();
        const char *path = API_PATH("/events?sandbox_id=%s&since=%lds", sandbox_id,
                                    (connected_at - listed_at + OVERLAP) / SECONDS(1));
        int result = client_call((struct api_request){"GET", path, .header = cursor,
                                                      .on_event = on_event, .context = follower},
                                 err);

        if (follower->sandbox_is_deleted)
            return 0;
        if (deadline == NO_DEADLINE || now_ms() - connected_at > OVERLAP)
            deadline = deadline_in(RECONNECT_TIMEOUT);
        if (result < 0 && (!client_can_retry(result) || now_ms() > deadline))
            return result;
    }
}

static int follow(const char *sandbox_id, bool as_json, struct error *err)
{
    json_auto_t *listed = json_object();
    json_auto_t *decisions = NULL;
    struct follower follower = {as_json, .listed = listed};
    int64_t listed_at = now_ms();
    int found =
        client_call((struct api_request){"GET", API_PATH("/sandboxes/%s", sandbox_id)}, err);

    /* The decisions of a deleted sandbox can still be listed, but there will be no more. */
    if (found < 0 && found != -ENOENT)
        return found;
    TRY(client_list(API_PATH("/sandboxes/%s/egress", sandbox_id), &decisions, err));
    if (!as_json) {
        printf(LINE_FORMAT, "TIME", " ", "VERDICT", "PROTOCOL", "HOST", "PORT", "RULE");
        TRY(finish_line(err));
    }
    for (size_t i = 0; i < json_array_size(decisions); i++) {
        const json_t *decision = json_array_get(decisions, i);

        json_object_set_new(listed, json_get_text(decision, "decision_id"), json_true());
        TRY(print_decision(&follower, decision, err));
    }
    return found == 0 ? follow_events(&follower, sandbox_id, listed_at, err) : 0;
}

int command_egress(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {
        {"TIME", "time"},
        {"VERDICT", "verdict"},
        {"PROTOCOL", "protocol"},
        {"HOST", "host"},
        {"PORT", "port"},
        {"SENT", "bytes_sent"},
        {"RECEIVED", "bytes_received"},
        {"RULE", "rule"},
        {"ERROR", "error"},
        {0},
    };
    const struct usage usage = {
        "berth egress [OPTIONS] SANDBOX",
        "Lists a sandbox's outbound connections, and whether each was allowed.", .min_operands = 1,
        .max_operands = 1};
    bool as_json = false, follows = false;
    const struct option_row options[] = {
        {"follow", 'f', .flag = &follows,
         .help = "Then print each new decision, until the sandbox is deleted"},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);
    struct id id;

    TRY(sandbox_resolve(operands[0], &id, err));
    if (!follows)
        return table_list(API_PATH("/sandboxes/%s/egress", id.text), columns, as_json, err);

    int result = follow(id.text, as_json, err);
    return result == -EPIPE ? 0 : result;
}
