/*
 * Actors. Each has an id, private state, a mailbox and a timer. An actor handles one event at a
 * time, even while its handler waits, but different actors run concurrently. An idle actor has no
 * fiber.
 */
#pragma once

#include "bus/mailbox.h"
#include "lib/map.h"

struct actor;

/* A type of actor, and all the existing actors of that type. */
struct actor_type {
    size_t state_size; /* a new actor's state is zeroed */
    /* Handles one event, or the timer if `event` is NULL. A failure is logged. */
    int (*receive)(struct actor *actor, struct bus_event *event, struct error *err);
    /* Frees what the state owns when the actor exits. May be NULL. */
    void (*finish)(void *state);
    struct map actors;
};

struct actor {
    struct id id;
    void *state;

    struct actor_type *type;
    struct mailbox mailbox;
    struct event *timer;
    bool timer_fired, busy, exit_requested;
};

/* Returns the actor with that id, or NULL. */
struct actor *actor_find(struct actor_type *type, const char *id);
/* Returns the actor with that id, creating it if necessary. */
struct actor *actor_get(struct actor_type *type, const char *id);
/* Queues an event for the actor. The event is dropped if the mailbox is full. */
void actor_post(struct actor *actor, struct bus_event *event);
/* Sets the actor's one-shot timer, replacing any earlier time. NO_DEADLINE cancels it. */
void actor_set_timer(struct actor *actor, int64_t deadline);
/* Call this from the handler. The actor is freed when it returns, unless more events are queued. */
void actor_exit_when_idle(struct actor *actor);
