#include "services/api/sandboxes/idle_policy.h"

#include "db/sandboxes.h"
#include "lib/clock.h"
#include "schemas/timer_action.h"
#include "services/api/http/idempotency.h"

#define MAX_STAGES 100
#define MAX_USES 8
#define MAX_TIMEOUT_S (10LL * 365 * 24 * 3600)
#define CONDITION_SETS TEXTS("access_idle", "command_idle", "guest_activity")

static int read_wake(const struct input *given, json_t *uses, struct error *err)
{
    struct input wake, on;

    TRY(input_object(given, "wake", &wake, err));
    TRY(input_check_known(&wake, TEXTS("on"), err));
    TRY(input_items(&wake, "on", MAX_USES, &on, err));
    for (int i = 0; i < input_count(&on); i++) {
        const char *use = NULL;

        TRY(input_choice(&on, DECIMAL(i), FIELD_REQUIRED, TEXTS("access", "command"), &use, err));
        json_array_append_new(uses, json_string(use));
    }
    return 0;
}

/* A set's `kind` and `activity_source` are allowed but not read, because its name implies them. */
static int check_condition_sets(const struct input *sets, struct error *err)
{
    struct input set;

    TRY(input_check_known(sets, CONDITION_SETS, err));
    for (const char *const *name = CONDITION_SETS; *name; name++) {
        TRY(input_object(sets, *name, &set, err));
        TRY(input_check_known(&set, TEXTS("kind", "activity_source", "max_guest_idle_extension"),
                              err));
    }
    return 0;
}

static int read_stage(const struct input *stage, const struct input *sets, json_t *stages,
                      struct error *err)
{
    const char *clock = NULL, *action = NULL;
    int64_t at_ms = 0, extension_ms = 0;
    struct input set;

    TRY(input_check_known(stage, TEXTS("condition_set", "at", "action"), err));
    TRY(input_choice(stage, "condition_set", FIELD_REQUIRED, CONDITION_SETS, &clock, err));
    TRY(input_choice(stage, "action", FIELD_REQUIRED, timer_action_enum.names, &action, err));
    TRY(input_duration(stage, "at", FIELD_REQUIRED, &at_ms, err));
    TRY(input_object(sets, clock, &set, err));
    TRY(input_duration(&set, "max_guest_idle_extension", FIELD_OPTIONAL, &extension_ms, err));
    json_array_append_new(stages, json_pack("{s:s,s:I,s:s,s:o*}", "clock", clock, "at_ms",
                                            (json_int_t)at_ms, "action", action, "extension_ms",
                                            extension_ms ? json_integer(extension_ms) : NULL));
    return 0;
}

int idle_policy_read_field(const struct input *input, const char *name, json_t **policy,
                           struct error *err)
{
    json_auto_t *uses = json_array();
    json_auto_t *stages = json_array();
    struct input given, sets, list, stage;

    TRY(input_object(input, name, &given, err));
    /* A mistyped `stages` would otherwise turn every timer off. */
    TRY(input_check_known(&given, TEXTS("wake", "condition_sets", "stages"), err));
    TRY(read_wake(&given, uses, err));
    TRY(input_object(&given, "condition_sets", &sets, err));
    TRY(check_condition_sets(&sets, err));
    TRY(input_items(&given, "stages", MAX_STAGES, &list, err));
    for (int i = 0; i < input_count(&list); i++) {
        TRY(input_object(&list, DECIMAL(i), &stage, err));
        TRY(read_stage(&stage, &sets, stages, err));
    }
    *policy = json_pack("{s:O,s:O}", "wake_on", uses, "stages", stages);
    return 0;
}

/* `idle_action` allows only two of the actions that a stage does. */
static int read_idle_action(const struct input *body, enum timer_action *action, struct error *err)
{
    const char *suspend = timer_action_name(TIMER_ACTION_SUSPEND);
    const char *name = suspend;

    TRY(input_choice(body, "idle_action", FIELD_OPTIONAL,
                     TEXTS(suspend, timer_action_name(TIMER_ACTION_DELETE)), &name, err));
    *action = timer_action_parse(name);
    return 0;
}

int idle_policy_read(const struct input *body, json_t **policy, struct error *err)
{
    enum timer_action action = TIMER_ACTION_UNSET;
    int64_t timeout_ms = 0;

    TRY(input_duration(body, "idle_timeout",
                       input_get(body, "idle_action") ? FIELD_REQUIRED : FIELD_OPTIONAL,
                       &timeout_ms, err));
    TRY(read_idle_action(body, &action, err));
    if (input_get(body, "auto_lifecycle") && timeout_ms)
        return input_refuse(body, "idle_timeout", err, "cannot be given with auto_lifecycle");
    if (input_get(body, "auto_lifecycle"))
        return idle_policy_read_field(body, "auto_lifecycle", policy, err);
    if (timeout_ms)
        *policy = json_pack("{s:[s*],s:[{s:s,s:I,s:s}]}", "wake_on",
                            action == TIMER_ACTION_SUSPEND ? "access" : NULL, "stages", "clock",
                            "access_idle", "at_ms", (json_int_t)timeout_ms, "action",
                            timer_action_name(action));
    return 0;
}

/* The timeout is a duration, or an integer number of seconds. */
static int read_timeout(const struct input *body, int64_t *timeout_ms, struct error *err)
{
    int64_t seconds = 0;

    if (!json_is_integer(input_get(body, "timeout")))
        return input_duration(body, "timeout", FIELD_REQUIRED, timeout_ms, err);
    TRY(input_integer(body, "timeout", FIELD_REQUIRED, 1, MAX_TIMEOUT_S, &seconds, err));
    *timeout_ms = SECONDS(seconds);
    return 0;
}

int idle_policy_set_timeout(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    struct input body = input_of_body(request);
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    AUTO_ROWS struct idle_timeout_row *row = NULL;
    int64_t timeout_ms = 0;
    bool replayed;

    TRY(read_timeout(&body, &timeout_ms, err));
    TRY(idempotency_replay_or_begin(request, &idempotency, &replayed, err));
    if (replayed)
        return 0;
    TRY(db_sandbox_set_idle_timeout(request->org_id.text, id, timeout_ms, &row, err));
    if (!row)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
    if (!row->item)
        return refuse(
            request, err, FAILED_PRECONDITION,
            "the sandbox's auto_lifecycle is not one access_idle stage; PATCH it instead");
    return idempotency_reply(request, json_incref(row->item), err);
}
