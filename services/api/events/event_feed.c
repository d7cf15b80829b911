#include "services/api/events/event_feed.h"

#include "bus/history.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define QUEUE_SIZE 1024

static LIST_HEAD(, subscription) subscriptions;
static enum { STOPPED, STARTING, READING } state;

json_t *feed_item(const struct bus_event *event, int64_t sequence)
{
    json_t *view = event_view(event);
    AUTO_FREE char *text = json_serialize(view);

    return json_pack("{s:I,s:o,s:s}", "sequence", (json_int_t)sequence, "view", view, "text", text);
}

void feed_unsubscribe(struct subscription *subscription)
{
    if (TAKE(subscription->org_id))
        LIST_REMOVE(subscription, link);
    json_decref(TAKE(subscription->queue));
}

static void fail_subscription(struct subscription *subscription, const struct error *failure)
{
    feed_unsubscribe(subscription);
    subscription->failure = *failure;
    condition_broadcast(&subscription->changed);
}

static void fan_out(const struct bus_event *event, int64_t sequence)
{
    json_auto_t *item = NULL;

    for (struct subscription *each = LIST_FIRST(&subscriptions), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        if (!text_equal(each->org_id, event->envelope->org_id))
            continue;
        if (json_array_size(each->queue) == QUEUE_SIZE) {
            fail_subscription(each, &(struct error){ENOBUFS, "the stream has fallen behind"});
            continue;
        }
        item = item ?: feed_item(event, sequence);
        json_array_append(each->queue, item);
        condition_broadcast(&each->changed);
    }
}

/*
 * A restart of the server can break a reader without any error. So when no event arrives although
 * the history has grown, this opens a new reader.
 */
static int reopen_if_stalled(struct history **history, struct error *err)
{
    int64_t position = history_position(*history), end;

    TRY(history_end(&end, err));
    if (end < position)
        return fail(err, ENOTCONN, "the event history has been wiped");
    if (end == position)
        return 0;
    release_history(history);
    return history_open(history, position, 0, err);
}

static int read_while_subscribed(struct history **history, struct error *err)
{
    AUTO_EVENT struct bus_event *event = NULL;
    struct subscription *each;

    TRY(history_open(history, HISTORY_NOW, 0, err));
    state = READING;
    LIST_FOREACH (each, &subscriptions, link)
        condition_broadcast(&each->changed);
    while (!LIST_EMPTY(&subscriptions)) {
        int64_t sequence;

        TRY(history_next(*history, &event, &sequence, err));
        if (sequence == 0)
            TRY(reopen_if_stalled(history, err));
        else
            fan_out(event, sequence);
    }
    return 0;
}

static void run_feed(void *argument UNUSED)
{
    AUTO_HISTORY struct history *history = NULL;
    struct error err;

    if (read_while_subscribed(&history, &err) < 0)
        while (!LIST_EMPTY(&subscriptions))
            fail_subscription(LIST_FIRST(&subscriptions), &err);
    state = STOPPED;
}

static int check_failure(const struct subscription *subscription, struct error *err)
{
    if (!subscription->failure.code)
        return 0;
    *err = subscription->failure;
    return failed(err);
}

int feed_subscribe(struct subscription *subscription, const char *org_id, struct error *err)
{
    feed_unsubscribe(subscription);
    *subscription = (struct subscription){.org_id = org_id, .queue = json_array()};
    LIST_INSERT_HEAD(&subscriptions, subscription, link);
    if (state == STOPPED) {
        state = STARTING;
        fiber_spawn(run_feed, NULL);
    }
    while (subscription->org_id && state == STARTING)
        if (condition_wait(&subscription->changed, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the client has gone");
    return subscription->failure.code == ENOBUFS ? 0 : check_failure(subscription, err);
}

int feed_take(struct subscription *subscription, int64_t deadline, json_t **items,
              struct error *err)
{
    bool is_empty = subscription->org_id && json_array_size(subscription->queue) == 0;

    if (condition_wait(&subscription->changed, is_empty ? deadline : now_ms()) == -ECANCELED)
        return fail(err, ECANCELED, "the client has gone");
    TRY(check_failure(subscription, err));
    *items = subscription->queue;
    subscription->queue = json_array();
    return 0;
}
