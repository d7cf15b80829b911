#include "lib/async/keyed_lock.h"

#include "lib/async/fiber.h"

static struct condition released;

struct keyed_lock keyed_lock_acquire(struct map *locked, const char *name)
{
    AUTO_SHIELD bool shield = fiber_shield();

    while (map_get(locked, name))
        condition_wait(&released, NO_DEADLINE);
    map_put(locked, name, locked);
    return (struct keyed_lock){locked, id_copy(name)};
}

void keyed_lock_release(const struct keyed_lock *lock)
{
    map_remove(lock->locked, lock->name.text);
    condition_broadcast(&released);
}
