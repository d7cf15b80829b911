#include "schemas/events.h"

#include <assert.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/list.h"
#include "lib/spelling.h"
#include "lib/text.h"
#include "schemas/codec/json_view.h"

#define ENVELOPE_VERSION 1

const struct event_type event_types[] = {
#define EVENT(kind, entity, name, record, history, doc) \
    {#entity, #name, record##_type, history, doc},
#include "schemas/events.def"
#undef EVENT
};

int event_check_type(const char *type, struct error *err)
{
    AUTO_OWNING_LIST struct list known = {0};

    for (size_t i = 0; i < EVENT_KIND_COUNT; i++) {
        list_add_format(&known, "%s", event_types[i].entity);
        list_add_format(&known, "%s.%s", event_types[i].entity, event_types[i].name);
    }
    if (text_is_one_of(type, list_array(&known)))
        return 0;

    const char *meant = spelling_suggest(type, list_array(&known));
    if (meant)
        return fail(err, EINVAL, "no event has the type '%s'; did you mean %s?", type, meant);
    return fail(err, EINVAL, "no event has the type '%s'; see docs/reference/events.md", type);
}

char *event_subject(enum event_kind kind, const char *scope, const char *id)
{
    return xasprintf(SUBJECT_ROOT ".%s.%s.%s.%s", scope, event_types[kind].entity, id,
                     event_types[kind].name);
}

void event_encode(struct buffer *out, enum event_kind kind, struct trace_context trace,
                  struct message body)
{
    struct id id = id_new("evt_");

    assert(body.type == event_types[kind].body());
    record_encode_around(out,
                         MESSAGE(envelope, .version = ENVELOPE_VERSION, .id = id.text,
                                 .time_us = wall_us(), .service = program_invocation_short_name,
                                 .trace = trace.trace_id, .cause = trace.cause_id,
                                 .org_id = trace.org_id),
                         "body", body);
}

/*
 * Services act on these events without checking the sender, and a node can publish any event in its
 * own scope. They are therefore accepted only in the cluster's scope.
 */
static const bool is_control_plane_only[EVENT_KIND_COUNT] = {
    [POOL_CONFIGURED] = true, [BUILD_REQUESTED] = true, [BUILDER_REPORTED] = true,
    [BUILD_ASSIGNED] = true,  [BUILD_FINISHED] = true,  [BUILD_RECORDED] = true,
};

static int read_subject(const char *subject, struct bus_event *event, struct error *err)
{
    AUTO_FREE char *tokens = xstrdup(text_after(subject, SUBJECT_ROOT "."));
    char *rest = tokens;
    const char *scope = strsep(&rest, ".");
    const char *entity = strsep(&rest, ".");
    const char *id = strsep(&rest, ".");

    if (!text_is_name(scope) || !text_is_name(id))
        return fail(err, EBADMSG, "malformed subject");
    event->scope = id_copy(scope);
    event->subject_id = id_copy(id);
    for (event->kind = 0; event->kind < EVENT_KIND_COUNT; event->kind++)
        if (text_equal(event_types[event->kind].entity, entity) &&
            text_equal(event_types[event->kind].name, rest))
            return 0;
    return fail(err, ENOSYS, "unknown event");
}

int event_decode(const char *subject, struct bytes payload, struct bus_event **event,
                 struct error *err)
{
    AUTO_EVENT struct bus_event *decoded = event_ref(NEW(struct bus_event));

    TRY(read_subject(subject, decoded, err));
    if (is_control_plane_only[decoded->kind] && !text_equal(decoded->scope.text, CLUSTER))
        return fail(err, EPERM, "only the control plane may publish this event");
    TRY(record_decode(TYPE(envelope), payload, NULL, &decoded->envelope, err));
    if (decoded->envelope->version != ENVELOPE_VERSION)
        return fail(err, ENOSYS, "unknown envelope version %ld", decoded->envelope->version);
    TRY(record_decode(event_types[decoded->kind].body(), payload, "body", &decoded->body, err));
    release_event(event);
    *event = TAKE(decoded);
    return 0;
}

struct bus_event *event_ref(struct bus_event *event)
{
    if (event)
        event->references++;
    return event;
}

void release_event(struct bus_event **event)
{
    struct bus_event *released = TAKE(*event);

    if (!released || --released->references > 0)
        return;
    record_free(released->envelope);
    record_free(released->body);
    free(released);
}

struct trace_context event_trace_context(const struct bus_event *event)
{
    if (!event)
        return (struct trace_context){0};
    return (struct trace_context){event->envelope->trace, event->envelope->id,
                                  event->envelope->org_id};
}

json_t *event_view(const struct bus_event *event)
{
    const struct event_type *type = &event_types[event->kind];
    json_t *view = json_pack("{s:s++,s:s,s:s,s:s}", "type", type->entity, ".", type->name, "scope",
                             event->scope.text, "subject_id", event->subject_id.text, "time",
                             timestamp_of(event->envelope->time_us).text);

    json_object_update_new(view, record_view(MESSAGE_OF(envelope, event->envelope)));
    json_object_set_new(view, "body", record_view((struct message){type->body(), event->body}));
    return view;
}
