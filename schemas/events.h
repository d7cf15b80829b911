/* The events of events.def, and how they look on the bus. */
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

enum event_history { EVENT_TRANSIENT, EVENT_PERSISTENT };

struct event_type {
    const char *entity, *name;
    const struct record_type *(*body)(void);
    enum event_history history;
    const char *doc;
};

extern const struct event_type event_types[EVENT_KIND_COUNT];

/* Where an event comes from. Any member may be NULL. */
struct trace_context {
    const char *trace_id, *cause_id, *org_id;
};

/* An event that was heard. It is shared by counting references, and never changes. */
struct bus_event {
    enum event_kind kind;
    struct id scope, subject_id;
    const struct envelope *envelope;
    const void *body; /* the record that events.def names */
    unsigned references;
};

/* The caller frees it. `scope` and `id` may be "*". */
char *event_subject(enum event_kind kind, const char *scope, const char *id);
void event_encode(struct buffer *out, enum event_kind kind, struct trace_context trace,
                  struct message body);
/* An event that this version does not know is -ENOSYS. */
int event_decode(const char *subject, struct bytes payload, struct bus_event **event,
                 struct error *err) MUST_CHECK;

struct bus_event *event_ref(struct bus_event *event);
void release_event(struct bus_event **event);

/* For an event that follows from this one, which may be NULL; valid as long as that is. */
struct trace_context event_trace_context(const struct bus_event *event);
/* A new object: the envelope, with `type`, `scope`, `subject_id`, `time` and `body`. */
json_t *event_view(const struct bus_event *event);
