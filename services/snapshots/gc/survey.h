/* Asking the scheduler which snapshots are needed. For fibers. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/id.h"
#include "lib/list.h"
#include "lib/map.h"

#define AUTO_VERDICT AUTO(verdict_done)

/* Sets of names, as in `store_verdict`. */
struct verdict {
    struct map unneeded, awaited;
    bool collector;
    struct id cluster_id;
};

/* Names that have been unneeded in every verdict since some time. All zeros is empty. */
struct sentences {
    struct map since;
};

/* A fiber's whole life: tells the scheduler that this store is alive, and where. */
void survey_announce_for_ever(void *argument);
/* Replaces the names that every survey reports as held with the keys of `names`. */
void survey_set_held(const struct map *names);
/* `names` may be of any length, and empty. */
int survey(const struct list *names, struct verdict *verdict, struct error *err) MUST_CHECK;
void verdict_done(struct verdict *verdict);

void sentences_update(struct sentences *sentences, const struct verdict *verdict);
/* Whether the name has been unneeded for the whole grace period. */
bool sentence_is_due(const struct sentences *sentences, const char *name);
