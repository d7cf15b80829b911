#include "services/api/sandboxes/activity.h"

#include "db/sandboxes.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/map.h"

#define FLUSH_INTERVAL_MS 100
/*
 * A long use sets its clock this far into the future, and does so again halfway there. The clock
 * then starts soon even if this service dies.
 */
#define ADVANCE_MS 2000

struct idle_clock {
    size_t active_uses;
    bool is_dirty;    /* a use has begun or ended since the last flush */
    int64_t renew_at; /* when a use that is still active must advance the clock again */
};

struct used_sandbox {
    struct id id;
    struct idle_clock access, command;
};

static struct map used_sandboxes;
static bool is_flusher_running;

/* Returns how many milliseconds ahead of now to set the clock, or NULL if it needs no change. */
static json_t *take_update(struct idle_clock *clock)
{
    if (clock->is_dirty) {
        clock->is_dirty = false;
        return json_integer(0);
    }
    if (clock->active_uses == 0 || now_ms() < clock->renew_at)
        return NULL;
    clock->renew_at = deadline_in(ADVANCE_MS / 2);
    return json_integer(ADVANCE_MS);
}

static int flush(struct error *err)
{
    json_auto_t *updates = json_array();
    struct used_sandbox *sandbox;

    MAP_EACH (&used_sandboxes, sandbox) {
        json_t *access = take_update(&sandbox->access), *command = take_update(&sandbox->command);

        if (access || command)
            json_array_append_new(updates, json_pack("{s:s,s:o*,s:o*}", "id", sandbox->id.text,
                                                     "access", access, "command", command));
        if (sandbox->access.active_uses == 0)
            free(map_remove(&used_sandboxes, sandbox->id.text));
    }
    return json_array_size(updates) > 0 ? db_sandbox_record_uses(updates, err) : 0;
}

static void run_flusher(void *argument UNUSED)
{
    struct error err;

    while (used_sandboxes.count > 0 && fiber_sleep(FLUSH_INTERVAL_MS) == 0)
        if (flush(&err) < 0 && err.code != ENOTCONN)
            log_warning("record the use of sandboxes: %s", err.message);
    is_flusher_running = false;
}

static void adjust_clock(struct idle_clock *clock, int change)
{
    clock->active_uses += change;
    clock->is_dirty = true;
}

/* `change` is 1 when the use begins, and -1 when it ends. */
static void count_use(const struct activity *activity, int change)
{
    if (!*activity->sandbox_id.text || activity->use == USE_MONITOR)
        return;

    struct used_sandbox *sandbox = map_get(&used_sandboxes, activity->sandbox_id.text);
    if (!sandbox) {
        sandbox = NEW(struct used_sandbox);
        sandbox->id = activity->sandbox_id;
        map_put(&used_sandboxes, sandbox->id.text, sandbox);
    }
    adjust_clock(&sandbox->access, change);
    if (activity->use == USE_COMMAND)
        adjust_clock(&sandbox->command, change);
    if (!is_flusher_running)
        fiber_spawn(run_flusher, NULL);
    is_flusher_running = true;
}

void activity_begin(struct activity *activity, const char *sandbox_id, enum sandbox_use use)
{
    /* Copied first, because `sandbox_id` may point into `activity`. */
    struct activity next = {id_copy(sandbox_id), use};

    activity_end(activity);
    *activity = next;
    count_use(activity, 1);
}

void activity_end(struct activity *activity)
{
    count_use(activity, -1);
    *activity = (struct activity){0};
}
