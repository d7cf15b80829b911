/*
 * Surveys, which ask the scheduler which snapshots are still needed. Each survey also reports this
 * store's address, its free space and the snapshots that it uses. Call these from a fiber.
 */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/id.h"
#include "lib/list.h"
#include "lib/map.h"

#define AUTO_SURVEY_RESULT AUTO(survey_result_done)

/* The scheduler's reply. The maps are sets of names. See the record `store_verdict`. */
struct survey_result {
    struct map unneeded, awaited;
    bool collector;
    struct id cluster_id;
};

/* Tracks how long each name has been continuously unneeded. A zeroed one is empty. */
struct grace_timers {
    struct map since;
};

/*
 * A fiber function that sends empty surveys, so that the scheduler knows that this store is alive.
 */
void survey_heartbeat_loop(void *argument);
/* Sets the snapshots that every survey reports as in use to the keys of `names`. */
void survey_set_in_use(const struct map *names);
/* Asks about `names`, which may be empty or of any length, and adds the replies to `survey`. */
int survey_run(const struct list *names, struct survey_result *survey, struct error *err)
    MUST_CHECK;
void survey_result_done(struct survey_result *survey);

/* Starts a timer for each name that has become unneeded, and drops the timers of all others. */
void grace_timers_update(struct grace_timers *grace_timers, const struct survey_result *survey);
/* Returns whether the name has been unneeded for the whole grace period, --collect-after. */
bool grace_has_expired(const struct grace_timers *grace_timers, const char *name);
