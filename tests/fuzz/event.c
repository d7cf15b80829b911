/*
 * Events off the bus: a subject, a line feed and a payload.
 * Covers schemas/events.c schemas/codec/json_view.c
 */
#include "schemas/events.h"
#include "tests/fuzz/harness/fuzz.h"

void fuzz_set_up(void)
{
    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++) {
        AUTO_FREE char *subject = event_subject(kind, CLUSTER, "id");
        AUTO_BUFFER struct buffer input = {0};

        buffer_printf(&input, "%s\n", subject);

        size_t map_at = input.length;
        example_encode(&input, TYPE(envelope));
        input.data[map_at]++;
        buffer_printf(&input, "\244body");
        example_encode(&input, event_types[kind].body());
        seed(buffer_bytes(&input));
    }
}

static void check_view(const struct bus_event *event)
{
    json_auto_t *view = event_view(event);
    AUTO_FREE char *text = json_serialize(view);
    json_auto_t *read_back = json_parse(text);

    assert(json_equal(view, read_back));
    for (const struct field *field = record_type_of(event->body)->fields; field->name; field++)
        assert(!(field->flags & PRIVATE) ||
               !json_object_get(json_object_get(view, "body"), field->name));
}

void fuzz(struct bytes input)
{
    AUTO_FREE char *subject = text_of(take_until(&input, "\n"));
    AUTO_EVENT struct bus_event *event = NULL;
    AUTO_EVENT struct bus_event *again = NULL;
    AUTO_BUFFER struct buffer sent_on = {0};
    struct error err;

    if (event_decode(subject, input, &event, &err) < 0)
        return;
    assert(text_is_name(event->scope.text) && text_is_name(event->subject_id.text));
    check_view(event);
    event_encode(&sent_on, event->kind, event_trace_context(event),
                 (struct message){record_type_of(event->body), event->body});
    assert(event_decode(subject, buffer_bytes(&sent_on), &again, &err) == 0);
    assert(text_equal(again->envelope->cause, event->envelope->id));
}
