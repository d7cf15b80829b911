/*
 * Actors: for each id, private state, a mailbox and a timer. An actor handles one thing at a time,
 * even across waits, while different actors interleave. One with nothing to do has no fiber.
 */
#pragma once

#include "bus/mailbox.h"
#include "lib/map.h"

struct actor;

/* A kind of actor, and all the living ones of that kind. */
struct actor_type {
    size_t state_size; /* a new actor's state is zeros */
    /* `event` is NULL when the timer has fired. A failure is logged. */
    int (*receive)(struct actor *actor, struct bus_event *event, struct error *err);
    /* Frees what the state holds. May be NULL. */
    void (*finish)(void *state);
    struct map actors;
};

struct actor {
    struct id id;
    void *state;

    struct actor_type *type;
    struct mailbox mailbox;
    struct event *timer;
    bool timer_fired, busy, retiring;
};

/* NULL if there is none. */
struct actor *actor_find(struct actor_type *type, const char *id);
/* Makes one if there is none. */
struct actor *actor_get(struct actor_type *type, const char *id);
void actor_post(struct actor *actor, struct bus_event *event);
/* Replaces the time at which the actor is woken, once; NO_DEADLINE for never. */
void actor_set_timer(struct actor *actor, int64_t deadline);
/* From its handler: the actor ends when that returns, unless more has arrived for it. */
void actor_exit_when_idle(struct actor *actor);
