#include "services/snapshots/store/keyed_lock.h"

#include "lib/async/fiber.h"

static struct condition one_ended;

struct turn turn_take(struct map *taken, const char *name)
{
    AUTO_SHIELD bool shield = fiber_shield();

    while (map_get(taken, name))
        condition_wait(&one_ended, NO_DEADLINE);
    map_put(taken, name, taken);
    return (struct turn){taken, id_copy(name)};
}

void turn_end(const struct turn *turn)
{
    map_remove(turn->taken, turn->name.text);
    condition_broadcast(&one_ended);
}
