/* Telling the operator of snapshots that are damaged, and that no node has repaired. For fibers. */
#pragma once

#include "lib/map.h"

/*
 * `damaged` has, by the name of its index, a damaged key of each snapshot that has one. Those that
 * stay in it for --collect-after are logged and published, and again each hour.
 */
void alarms_update(const struct map *damaged);
