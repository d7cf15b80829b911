#include "services/snapshots/gc/survey.h"

#include <sys/param.h>

#include "bus/bus.h"
#include "common/storage/space.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "services/snapshots/server/server.h"

#define MAX_NAMES_PER_EVENT 1000
#define SURVEY_TIMEOUT SECONDS(30)
#define HEARTBEAT_INTERVAL SECONDS(5)

static struct list in_use;

void survey_set_in_use(const struct map *names)
{
    list_done_owning(&in_use);
    in_use = (struct list){0};
    for (size_t i = 0; i < names->count; i++)
        list_add(&in_use, xstrdup(names->entries[i].key));
}

static void add_all(struct map *set, const char *const *names)
{
    for (; *names; names++)
        map_put(set, *names, set);
}

static int measure(void *space, struct error *err)
{
    return space_measure(NULL, space, err);
}

static int survey_batch(const struct list *names, struct survey_result *survey, struct error *err)
{
    struct id id = id_new("survey-");
    struct space space = {0};

    /* Send the survey even if the space cannot be measured. */
    if (worker_run(measure, &space, err) < 0)
        log_warning("%s", err->message);

    /* Copy the record, because the list of snapshots in use may change during the wait. */
    AUTO_RECORD const struct store_survey *request = record_copy(
        MESSAGE(store_survey, .data_address = server_address(), .held = list_array(&in_use),
                .names = list_array(names), .size_bytes = space.size + space.growth,
                .free_bytes = MAX(space.free, 0) + space.growth));
    struct publication surveyed = {STORE_SURVEYED, id.text,
                                   .body = MESSAGE_OF(store_survey, request)};
    AUTO_EVENT struct bus_event *reply = NULL;

    TRY(bus_publish_until(surveyed, STORE_JUDGED, deadline_in(SURVEY_TIMEOUT), &reply, err));

    const struct store_verdict *body = reply->body;
    add_all(&survey->unneeded, body->unneeded);
    add_all(&survey->awaited, body->awaited);
    survey->collector = body->collector;
    survey->cluster_id = id_copy(body->cluster_id);
    return 0;
}

int survey_run(const struct list *names, struct survey_result *survey, struct error *err)
{
    size_t next = 0;

    do {
        AUTO_LIST struct list batch = {0};

        while (next < names->count && batch.count < MAX_NAMES_PER_EVENT)
            list_add(&batch, names->items[next++]);
        TRY(survey_batch(&batch, survey, err));
    } while (next < names->count);
    return 0;
}

void survey_result_done(struct survey_result *survey)
{
    map_done(&survey->unneeded);
    map_done(&survey->awaited);
}

void survey_heartbeat_loop(void *argument UNUSED)
{
    for (;;) {
        AUTO_SURVEY_RESULT struct survey_result survey = {0};
        struct error err;

        if (survey_run(&(struct list){0}, &survey, &err) == 0)
            fiber_sleep(HEARTBEAT_INTERVAL);
    }
}

void grace_timers_update(struct grace_timers *grace_timers, const struct survey_result *survey)
{
    struct map *since = &grace_timers->since;

    for (size_t i = since->count; i-- > 0;)
        if (!map_get(&survey->unneeded, since->entries[i].key))
            free(map_remove(since, id_copy(since->entries[i].key).text));
    for (size_t i = 0; i < survey->unneeded.count; i++) {
        const char *name = survey->unneeded.entries[i].key;

        if (map_get(since, name))
            continue;

        int64_t *time = NEW(int64_t);
        *time = now_ms();
        map_put(since, name, time);
    }
}

bool grace_has_expired(const struct grace_timers *grace_timers, const char *name)
{
    const int64_t *since = map_get(&grace_timers->since, name);

    return since && now_ms() - *since >= setting_milliseconds(SETTING_COLLECT_AFTER);
}
