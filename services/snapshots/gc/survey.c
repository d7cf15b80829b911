#include "services/snapshots/gc/survey.h"

#include <sys/param.h>

#include "bus/bus.h"
#include "common/storage/space.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/service/settings.h"
#include "services/snapshots/server/server.h"

#define NAMES_PER_EVENT 1000
#define PATIENCE SECONDS(30)
#define ANNOUNCE_EVERY SECONDS(5)

static struct list held;

void survey_set_held(const struct map *names)
{
    list_done_owning(&held);
    held = (struct list){0};
    for (size_t i = 0; i < names->count; i++)
        list_add(&held, xstrdup(names->entries[i].key));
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

static int ask(const struct list *names, struct verdict *verdict, struct error *err)
{
    struct id id = id_new("survey-");
    struct space space = {0};

    /* The question matters more than the figures that go with it. */
    if (worker_run(measure, &space, err) < 0)
        log_warning("%s", err->message);

    /* A copy, since what is held may change during the wait. */
    AUTO_RECORD const struct store_survey *question =
        record_copy(MESSAGE(store_survey, door_address(), list_array(&held), list_array(names),
                            space.size + space.growth, MAX(space.free, 0) + space.growth));
    struct publication surveyed = {STORE_SURVEYED, id.text,
                                   .body = MESSAGE_OF(store_survey, question)};
    AUTO_EVENT struct bus_event *judged = NULL;

    TRY(bus_publish_until(surveyed, STORE_JUDGED, deadline_in(PATIENCE), &judged, err));

    const struct store_verdict *answer = judged->body;
    add_all(&verdict->unneeded, answer->unneeded);
    add_all(&verdict->awaited, answer->awaited);
    verdict->collector = answer->collector;
    verdict->cluster_id = id_copy(answer->cluster_id);
    return 0;
}

int survey(const struct list *names, struct verdict *verdict, struct error *err)
{
    size_t next = 0;

    do {
        AUTO_LIST struct list batch = {0};

        while (next < names->count && batch.count < NAMES_PER_EVENT)
            list_add(&batch, names->items[next++]);
        TRY(ask(&batch, verdict, err));
    } while (next < names->count);
    return 0;
}

void verdict_done(struct verdict *verdict)
{
    map_done(&verdict->unneeded);
    map_done(&verdict->awaited);
}

void survey_announce_for_ever(void *argument UNUSED)
{
    for (;;) {
        AUTO_VERDICT struct verdict verdict = {0};
        struct error err;

        if (survey(&(struct list){0}, &verdict, &err) == 0)
            fiber_sleep(ANNOUNCE_EVERY);
    }
}

void sentences_update(struct sentences *sentences, const struct verdict *verdict)
{
    struct map *since = &sentences->since;

    for (size_t i = since->count; i-- > 0;)
        if (!map_get(&verdict->unneeded, since->entries[i].key))
            free(map_remove(since, id_copy(since->entries[i].key).text));
    for (size_t i = 0; i < verdict->unneeded.count; i++) {
        const char *name = verdict->unneeded.entries[i].key;

        if (map_get(since, name))
            continue;

        int64_t *time = NEW(int64_t);
        *time = now_ms();
        map_put(since, name, time);
    }
}

bool sentence_is_due(const struct sentences *sentences, const char *name)
{
    const int64_t *since = map_get(&sentences->since, name);

    return since && now_ms() - *since >= setting_milliseconds(SETTING_COLLECT_AFTER);
}
