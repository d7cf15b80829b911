/* The JetStream stream that keeps past events for taps. Nothing in a lifecycle depends on it. */
#pragma once

#include "schemas/events.h"

#define AUTO_HISTORY AUTO(release_history)
/* In place of a sequence number: only what is published from now on. */
#define HISTORY_NOW (-1)
/* That a service should have open, since each may occupy a worker. */
#define MAX_HISTORY_READERS 128

struct history;

/* Makes the stream, or makes it keep what this version's events.def says. */
int history_ensure(struct error *err) MUST_CHECK;
/* Succeeds if JetStream answers a question about the stream, even to say that there is none. */
int history_probe(struct error *err) MUST_CHECK;

/*
 * Reads on from the event after sequence number `after`. 0 is before the oldest, or if `since_us`
 * is not 0, before the first from that wall time on.
 */
int history_open(struct history **history, int64_t after, int64_t since_us, struct error *err)
    MUST_CHECK;
/* Replaces `event` with the next, and returns its sequence number; 0 after a second with none. */
int history_next(struct history *history, struct bus_event **event, int64_t *sequence,
                 struct error *err) MUST_CHECK;
/* Whether all that was there at history_open has been read. */
bool history_caught_up(const struct history *history);
/* The sequence number of the last event that was read, or that reading began after. */
int64_t history_position(const struct history *history);
/* That of the newest event. */
int history_end(int64_t *sequence, struct error *err) MUST_CHECK;
void release_history(struct history **history);
