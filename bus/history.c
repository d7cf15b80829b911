#include "bus/history.h"

#include <sys/param.h>

#include "bus/connection.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/clock.h"
#include "lib/list.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define STREAM "BERTH"
#define MAX_HISTORY_SIZE MIB(512)
/* The number of replicas of the stream, once NATS has that many servers. */
#define CLUSTER_REPLICAS 3
#define READ_TIMEOUT_MS 1000
#define PROBE_TIMEOUT MINUTES(1)

struct history {
    jsCtx *context;
    natsSubscription *subscription;
    natsMsg *message;
    int64_t position, end_at_open, since_us;
};

static int check(natsStatus status, struct error *err)
{
    return status == NATS_OK ? 0
                             : fail(err, ENOTCONN, "the event history is unavailable: %s",
                                    natsStatus_GetText(status));
}

/* Sets only the fields that Berth manages. The operator controls the rest. */
static void configure(jsStreamConfig *config, const struct list *subjects)
{
    config->Name = STREAM;
    config->Subjects = (const char **)subjects->items;
    config->SubjectsLen = (int)subjects->count;
    config->MaxBytes = MAX_HISTORY_SIZE;
    config->MaxAge = setting_milliseconds(SETTING_KEEP_RECORDS) * 1000000;
}

static bool lacks_servers(jsErrCode error_code)
{
    return error_code == JSStreamReplicasNotSupportedErr || error_code == JSClusterNoPeersErr ||
           error_code == JSInsufficientResourcesErr;
}

static natsStatus create_stream(jsCtx *context, const struct list *subjects)
{
    jsStreamConfig config;
    jsErrCode error_code = 0;

    jsStreamConfig_Init(&config);
    configure(&config, subjects);
    config.Replicas = CLUSTER_REPLICAS;

    natsStatus status = js_AddStream(NULL, context, &config, NULL, &error_code);
    if (!lacks_servers(error_code))
        return status;
    config.Replicas = 1;
    return js_AddStream(NULL, context, &config, NULL, NULL);
}

/*
 * Updates the stream only if it differs, because an update resets the fields that this version of
 * cnats does not know. A stream that was created before all of a cluster's servers had joined has
 * one replica, and gets the others here.
 */
static natsStatus update_stream(jsCtx *context, const jsStreamInfo *stream,
                                const struct list *subjects)
{
    const jsStreamConfig *current = stream->Config;
    jsStreamConfig config = *current;

    configure(&config, subjects);

    bool same = config.MaxBytes == current->MaxBytes && config.MaxAge == current->MaxAge &&
                config.SubjectsLen == current->SubjectsLen;
    for (int i = 0; same && i < current->SubjectsLen; i++)
        same = text_is_one_of(current->Subjects[i], list_array(subjects));
    /* NATS refuses a duplicate window that is longer than the maximum age. */
    config.Duplicates = MIN(config.Duplicates, config.MaxAge);
    if (!same)
        return js_UpdateStream(NULL, context, &config, NULL, NULL);
    if (config.Replicas > 1 || !stream->Cluster || !stream->Cluster->Name)
        return NATS_OK;

    jsErrCode error_code = 0;
    config.Replicas = CLUSTER_REPLICAS;
    natsStatus status = js_UpdateStream(NULL, context, &config, NULL, &error_code);
    return lacks_servers(error_code) ? NATS_OK : status;
}

static int ensure_stream(void *argument UNUSED, struct error *err)
{
    AUTO_OWNING_LIST struct list subjects = {0};
    jsStreamInfo *stream = NULL;
    jsCtx *context;

    for (enum event_kind kind = 0; kind < EVENT_KIND_COUNT; kind++)
        if (event_types[kind].history == EVENT_PERSISTENT)
            list_add(&subjects, event_subject(kind, "*", "*"));

    TRY(check(natsConnection_JetStream(&context, connection_get(), NULL), err));
    natsStatus status = js_GetStreamInfo(&stream, context, STREAM, NULL, NULL);
    if (status == NATS_OK)
        status = update_stream(context, stream, &subjects);
    else if (status == NATS_NOT_FOUND)
        status = create_stream(context, &subjects);
    jsStreamInfo_Destroy(stream);
    jsCtx_Destroy(context);
    return check(status, err);
}

int history_ensure(struct error *err)
{
    return worker_run(ensure_stream, NULL, err);
}

static int query_stream(void *argument UNUSED, struct error *err)
{
    jsStreamInfo *stream = NULL;
    jsCtx *context;

    TRY(check(natsConnection_JetStream(&context, connection_get(), NULL), err));
    natsStatus status =
        js_GetStreamInfo(&stream, context, STREAM, &(jsOptions){.Wait = PROBE_TIMEOUT}, NULL);
    jsStreamInfo_Destroy(stream);
    jsCtx_Destroy(context);
    return status == NATS_NOT_FOUND ? 0 : check(status, err);
}

int history_probe(struct error *err)
{
    return worker_run(query_stream, NULL, err);
}

static int start_reading(void *argument, struct error *err)
{
    struct history *history = argument;
    jsSubOptions options;
    jsStreamInfo *stream;

    TRY(check(natsConnection_JetStream(&history->context, connection_get(), NULL), err));
    TRY(check(js_GetStreamInfo(&stream, history->context, STREAM, NULL, NULL), err));
    history->end_at_open = (int64_t)stream->State.LastSeq;
    /* A position beyond the end means that the stream has been wiped since. */
    if (history->position == HISTORY_NOW)
        history->position = history->end_at_open;
    else if (history->position > history->end_at_open)
        history->position = 0;
    history->position = MAX(history->position, (int64_t)stream->State.FirstSeq - 1);
    jsStreamInfo_Destroy(stream);

    jsSubOptions_Init(&options);
    options.Stream = STREAM;
    options.Ordered = true;
    options.Config.DeliverPolicy =
        history->since_us ? js_DeliverByStartTime : js_DeliverByStartSequence;
    options.Config.OptStartTime = history->since_us * 1000;
    options.Config.OptStartSeq = history->since_us ? 0 : history->position + 1;
    return check(
        js_SubscribeSync(&history->subscription, history->context, ">", NULL, &options, NULL), err);
}

int history_open(struct history **history, int64_t after, int64_t since_us, struct error *err)
{
    *history = NEW(struct history);
    (*history)->position = after;
    (*history)->since_us = after == 0 ? since_us : 0;
    return worker_run(start_reading, *history, err);
}

static int receive_message(void *argument, struct error *err)
{
    struct history *history = argument;
    natsStatus status =
        natsSubscription_NextMsg(&history->message, history->subscription, READ_TIMEOUT_MS);

    return status == NATS_TIMEOUT ? 0 : check(status, err);
}

int history_next(struct history *history, struct bus_event **event, int64_t *sequence,
                 struct error *err)
{
    *sequence = 0;
    for (bool decoded = false; !decoded;) {
        jsMsgMetaData *metadata;

        natsMsg_Destroy(TAKE(history->message));
        TRY(worker_run(receive_message, history, err));
        if (!history->message)
            return 0;
        TRY(check(natsMsg_GetMetaData(&metadata, history->message), err));
        history->position = (int64_t)metadata->Sequence.Stream;
        jsMsgMetaData_Destroy(metadata);
        decoded = connection_decode(history->message, event);
    }
    *sequence = history->position;
    return 0;
}

bool history_caught_up(const struct history *history)
{
    return history->position >= history->end_at_open;
}

int64_t history_position(const struct history *history)
{
    return history->position;
}

static int find_end(void *argument, struct error *err)
{
    int64_t *sequence = argument;
    jsStreamInfo *stream = NULL;
    jsCtx *context;

    TRY(check(natsConnection_JetStream(&context, connection_get(), NULL), err));
    natsStatus status = js_GetStreamInfo(&stream, context, STREAM, NULL, NULL);
    if (status == NATS_OK)
        *sequence = (int64_t)stream->State.LastSeq;
    jsStreamInfo_Destroy(stream);
    jsCtx_Destroy(context);
    return check(status, err);
}

int history_end(int64_t *sequence, struct error *err)
{
    return worker_run(find_end, sequence, err);
}

static int stop_reading(void *argument, struct error *err UNUSED)
{
    AUTO_FREE struct history *history = argument;

    natsMsg_Destroy(history->message);
    /*
     * In cnats 3.4 the reader thread holds no reference to a subscription while delivering to it.
     * Once that thread has processed the reply to a flush, it can no longer be delivering to this
     * subscription, so destroying it is safe.
     */
    if (history->subscription) {
        natsSubscription_Unsubscribe(history->subscription);
        natsConnection_Flush(connection_get());
    }
    natsSubscription_Destroy(history->subscription);
    jsCtx_Destroy(history->context);
    return 0;
}

void release_history(struct history **history)
{
    struct error err;

    if (!*history)
        return;
    /* Unsubscribing blocks while the server deletes the consumer, so use a worker if possible. */
    if (worker_run(stop_reading, *history, &err) < 0)
        stop_reading(*history, &err);
    *history = NULL;
}
