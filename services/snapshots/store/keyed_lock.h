/* Fibers that must not work on one thing at once take turns at its name. */
#pragma once

#include "lib/id.h"
#include "lib/map.h"

#define AUTO_TURN AUTO(turn_end)

struct turn {
    struct map *taken;
    struct id name;
};

/* Waits, past any cancellation, until no other fiber has the name in `taken`. */
struct turn turn_take(struct map *taken, const char *name);
void turn_end(const struct turn *turn);
