/* Alerts the operator to damaged snapshots that no node has repaired. Call this from a fiber. */
#pragma once

#include "lib/map.h"

/*
 * `damaged` maps the index name of each damaged snapshot to the key of one of its damaged objects.
 * A snapshot that stays in the map for --collect-after is logged and published as snapshot.damaged,
 * and again every hour.
 */
void alarms_update(const struct map *damaged);
