/* The events that events.def declares, with their subjects and their encoding on the bus. */
#pragma once

#include "lib/id.h"
#include "lib/json.h"
#include "schemas/codec/record.h"

#define SUBJECT_ROOT "berth"
#define CLUSTER "cluster"
#define AUTO_EVENT AUTO(release_event)

enum event_kind {
#define EVENT(kind, ...) kind,
#include "schemas/events.def"
#undef EVENT
    EVENT_KIND_COUNT
};

/* Whether the event history stores an event. */
enum event_history { EVENT_TRANSIENT, EVENT_PERSISTENT };

struct event_type {
    const char *entity, *name;
    const struct record_type *(*body)(void);
    enum event_history history;
    const char *doc;
};

extern const struct event_type event_types[EVENT_KIND_COUNT];

/*
 * Checks that a filter is a whole type such as sandbox.running, or an entity such as sandbox. A
 * mistyped one would match nothing, and look like a quiet stack.
 */
int event_check_type(const char *type, struct error *err) MUST_CHECK;

/* Links an event to its operation, its cause and its organization. Any member may be NULL. */
struct trace_context {
    const char *trace_id, *cause_id, *org_id;
};

/* A received event. It is immutable and reference-counted. */
struct bus_event {
    enum event_kind kind;
    struct id scope, subject_id;
    const struct envelope *envelope;
    const void *body; /* the record that events.def names */
    unsigned references;
};

/* Returns the NATS subject, which the caller frees. `scope` and `id` may be "*". */
char *event_subject(enum event_kind kind, const char *scope, const char *id);
/* Appends the payload: a new envelope around `body`. */
void event_encode(struct buffer *out, enum event_kind kind, struct trace_context trace,
                  struct message body);
/*
 * Decodes a message and replaces `*event`. An event that this version does not know gives -ENOSYS.
 */
int event_decode(const char *subject, struct bytes payload, struct bus_event **event,
                 struct error *err) MUST_CHECK;

struct bus_event *event_ref(struct bus_event *event);
void release_event(struct bus_event **event);

/*
 * Returns the trace context for events caused by this one, which may be NULL. The result points
 * into the event.
 */
struct trace_context event_trace_context(const struct bus_event *event);
/*
 * Returns a new object with the envelope's fields, `type`, `scope`, `subject_id`, `time` and
 * `body`.
 */
json_t *event_view(const struct bus_event *event);
