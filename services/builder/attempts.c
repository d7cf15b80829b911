#include "services/builder/attempts.h"

#include "bus/bus.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "services/builder/build.h"

#define REPORT_INTERVAL_MS 1000
#define SCHEDULER_TIMEOUT MINUTES(10)
/* A finished attempt is remembered for longer than the scheduler may repeat its assignment. */
#define FINISHED_RETENTION MINUTES(1)

static struct id builder_id;
static struct map running, finished;
static struct condition report_due;

int attempts_handle_requested(struct bus_event *event UNUSED, struct error *err UNUSED)
{
    condition_broadcast(&report_due);
    return 0;
}

/*
 * An interrupted attempt publishes no result. The scheduler notices that it has gone, and retries.
 */
static int run_attempt(struct bus_event *event, struct error *err)
{
    const struct build_attempt *attempt = event->body;
    AUTO_JOB struct job job = {.attempt_id = attempt->attempt_id};
    struct build_outcome outcome = {attempt->attempt_id};
    AUTO_EVENT struct bus_event *recorded = NULL;
    struct error failure;

    if (worker_run(build_run, &job, &failure) == 0) {
        outcome.digest = job.key.text;
        outcome.snapshot_id = job.origin.snapshot_id.text;
        outcome.shape = &job.origin.shape;
        outcome.used_bytes = job.used_bytes;
    } else if (build_may_resume(&job, &failure)) {
        return fail(err, EINTR, "interrupted: %s", failure.message);
    } else {
        outcome.failed_step = job.step;
        outcome.error = failure.message;
        outcome.triggers = job.triggers;
    }
    return bus_publish_until((struct publication){BUILD_FINISHED, event->subject_id.text,
                                                  event_trace_context(event),
                                                  MESSAGE_OF(build_outcome, &outcome)},
                             BUILD_RECORDED, deadline_in(SCHEDULER_TIMEOUT), &recorded, err);
}

int attempts_handle_assigned(struct bus_event *event, struct error *err)
{
    const struct build_attempt *attempt = event->body;
    const char *id = attempt->attempt_id;

    if (!text_equal(attempt->builder_id, builder_id.text) || map_get(&running, id) ||
        map_get(&finished, id))
        return 0;
    map_put(&running, id, event);
    condition_broadcast(&report_due);
    if (run_attempt(event, err) < 0)
        log_warning("%s: %s", event->subject_id.text, err->message);
    map_put(&finished, id, map_remove(&running, id));
    condition_broadcast(&report_due);
    fiber_sleep(FINISHED_RETENTION);
    map_remove(&finished, id);
    return 0;
}

void attempts_report_run(void)
{
    builder_id = id_new("builder_");
    for (;; condition_wait(&report_due, deadline_in(REPORT_INTERVAL_MS))) {
        AUTO_LIST struct list attempts = {0};

        for (size_t i = 0; i < running.count; i++)
            list_add(&attempts, running.entries[i].key);
        bus_publish((struct publication){BUILDER_REPORTED, builder_id.text,
                                         .body = MESSAGE(builder_report, list_array(&attempts),
                                                         setting_integer(SETTING_BUILDS))});
    }
}
