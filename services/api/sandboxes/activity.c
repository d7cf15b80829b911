#include "services/api/sandboxes/activity.h"

#include "db/sandboxes.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/map.h"

/* Use is written down in the background, so that no request waits for that. */
#define GATHER_MS 100
/* A hold that lasts sets the clock this far ahead, and renews that when half of it has passed. */
#define LEASE_MS 2000

struct user {
    struct id sandbox_id;
    struct {
        size_t holds;
        bool used;           /* since it was last written down */
        int64_t renewal_due; /* of the lease, while there is one */
    } clocks[USE_MONITOR];
};

static struct map users;
static bool writing;

/* How far ahead of now a clock is to be set, in milliseconds; NULL to leave it. */
static json_t *take_reading(struct user *user, enum sandbox_use use)
{
    __auto_type clock = &user->clocks[use];
    bool lasting = !clock->used && clock->holds && now_ms() >= clock->renewal_due;
    bool used = clock->used;

    clock->used = false;
    if (lasting)
        clock->renewal_due = deadline_in(LEASE_MS / 2);
    return lasting || used ? json_integer(lasting ? LEASE_MS : 0) : NULL;
}

static int write_down(struct error *err)
{
    json_auto_t *readings = json_array();
    struct user *user;

    MAP_EACH (&users, user) {
        json_t *access = take_reading(user, USE_ACCESS), *command = take_reading(user, USE_COMMAND);

        if (access || command)
            json_array_append_new(readings,
                                  json_pack("{s:s,s:o*,s:o*}", "id", user->sandbox_id.text,
                                            "access", access, "command", command));
        if (!user->clocks[USE_ACCESS].holds)
            free(map_remove(&users, user->sandbox_id.text));
    }
    if (json_array_size(readings) == 0)
        return 0;

    return db_sandbox_record_uses(readings, err);
}

static void write_while_in_use(void *argument UNUSED)
{
    struct error err;

    while (users.count > 0 && fiber_sleep(GATHER_MS) == 0)
        if (write_down(&err) < 0 && err.code != ENOTCONN)
            log_warning("wind the idle clocks: %s", err.message);
    writing = false;
}

static void count(const struct activity *hold, int change)
{
    struct user *user = map_get(&users, hold->sandbox_id.text);

    if (!*hold->sandbox_id.text || hold->use == USE_MONITOR)
        return;
    if (!user) {
        user = NEW(struct user);
        user->sandbox_id = hold->sandbox_id;
        map_put(&users, user->sandbox_id.text, user);
    }
    for (enum sandbox_use use = USE_ACCESS; use <= hold->use; use++) {
        user->clocks[use].holds += change;
        user->clocks[use].used = true;
    }
    if (!writing)
        fiber_spawn(write_while_in_use, NULL);
    writing = true;
}

void activity_begin(struct activity *hold, const char *sandbox_id, enum sandbox_use use)
{
    struct activity taken = {id_copy(sandbox_id), use};

    activity_end(hold);
    *hold = taken;
    count(hold, 1);
}

void activity_end(struct activity *hold)
{
    count(hold, -1);
    *hold = (struct activity){0};
}
