/*
 * The event history: a JetStream stream that stores past events for taps and clients. The sandbox
 * lifecycle does not depend on it.
 */
#pragma once

#include "schemas/events.h"

#define AUTO_HISTORY AUTO(release_history)
/* Use as a sequence number to read only the events that are published from now on. */
#define HISTORY_NOW (-1)
/* The limit on a service's open readers, since each one can occupy a worker thread. */
#define MAX_HISTORY_READERS 128

struct history;

/* Creates the stream, or updates it to store the events that events.def marks as persistent. */
int history_ensure(struct error *err) MUST_CHECK;
/* Succeeds if JetStream answers a query about the stream, even if the stream does not exist. */
int history_probe(struct error *err) MUST_CHECK;

/*
 * Opens a reader at the event that follows sequence number `after`. If `after` is 0, reading starts
 * at the oldest event, or at the wall time `since_us` if that is not 0. Release `*history` with
 * AUTO_HISTORY, even after a failure.
 */
int history_open(struct history **history, int64_t after, int64_t since_us, struct error *err)
    MUST_CHECK;
/*
 * Replaces `*event` with the next event, and sets `*sequence` to its sequence number. If none
 * arrives within a second, sets `*sequence` to 0.
 */
int history_next(struct history *history, struct bus_event **event, int64_t *sequence,
                 struct error *err) MUST_CHECK;
/* Returns whether every event that existed at history_open has been read. */
bool history_caught_up(const struct history *history);
/* Returns the sequence number of the last event read, or the one that reading starts after. */
int64_t history_position(const struct history *history);
/* Gets the sequence number of the newest event. */
int history_end(int64_t *sequence, struct error *err) MUST_CHECK;
void release_history(struct history **history);
