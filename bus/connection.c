#include "bus/connection.h"

#include <pthread.h>
#include <string.h>
#include <sys/eventfd.h>

#include "bus/drops.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/net/ca_bundle.h"
#include "lib/service/settings.h"
#include "lib/text.h"

/* New messages are dropped while this many are waiting for the event loop. */
#define MAX_INBOX_MESSAGES 65536
#define RECONNECT_INTERVAL_MS 100
#define PING_INTERVAL_MS 2000
#define WRITE_TIMEOUT_MS 2000

static natsConnection *connection;
static int64_t batch_interval_ms;
static void (*deliver_event)(struct bus_event *event);

static struct {
    pthread_mutex_t lock;
    struct list messages;
    int wakeup_fd;
} inbox = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* This callback and the next three run on cnats's threads. */
static void on_message(natsConnection *from UNUSED, natsSubscription *subscription UNUSED,
                       natsMsg *message, void *context UNUSED)
{
    pthread_mutex_lock(&inbox.lock);
    size_t queued = inbox.messages.count;
    if (queued < MAX_INBOX_MESSAGES)
        list_add(&inbox.messages, TAKE(message));
    else
        drops_count(DROP_INBOX_FULL);
    pthread_mutex_unlock(&inbox.lock);

    natsMsg_Destroy(message);
    if (queued == 0)
        eventfd_write(inbox.wakeup_fd, 1);
}

static void on_error(natsConnection *from, natsSubscription *subscription UNUSED, natsStatus status,
                     void *context UNUSED)
{
    const char *detail = "";

    natsConnection_GetLastError(from, &detail);
    log_warning("bus: %s: %s", natsStatus_GetText(status), detail);
}

static void on_disconnected(natsConnection *from UNUSED, void *context UNUSED)
{
    log_warning("the bus is unreachable");
}

static void on_closed(natsConnection *from, void *context UNUSED)
{
    const char *detail = "";

    /* cnats stops reconnecting after some errors. Exit, so that the supervisor restarts us. */
    natsConnection_GetLastError(from, &detail);
    log_error("the bus connection was closed: %s", detail);
    _exit(EXIT_FAILURE);
}

bool connection_decode(natsMsg *message, struct bus_event **event)
{
    struct bytes payload = {natsMsg_GetData(message), natsMsg_GetDataLength(message)};
    struct error err;
    int result = event_decode(natsMsg_GetSubject(message), payload, event, &err);

    if (result < 0 && result != -ENOSYS)
        log_warning("ignoring %s: %s", natsMsg_GetSubject(message), err.message);
    return result == 0;
}

static void read_inbox(void *argument UNUSED)
{
    while (fiber_wait_fd(inbox.wakeup_fd, POLLIN, NO_DEADLINE) == 0) {
        eventfd_read(inbox.wakeup_fd, &(eventfd_t){0});
        pthread_mutex_lock(&inbox.lock);
        AUTO_LIST struct list messages = inbox.messages;
        inbox.messages = (struct list){0};
        pthread_mutex_unlock(&inbox.lock);

        for (size_t i = 0; i < messages.count; i++) {
            AUTO_EVENT struct bus_event *event = NULL;

            if (connection_decode(messages.items[i], &event))
                deliver_event(event);
            natsMsg_Destroy(messages.items[i]);
        }
        if (batch_interval_ms)
            fiber_sleep(batch_interval_ms);
    }
}

static natsStatus provide_credential(char **token, char **error_text UNUSED, void *credential)
{
    *token = xstrdup(credential);
    return NATS_OK;
}

/* A bearer token needs no signature, but cnats requires a signing callback. */
static natsStatus sign_nothing(char **error_text UNUSED, unsigned char **signature, int *length,
                               const char *nonce UNUSED, void *context UNUSED)
{
    *signature = xcalloc(1, *length = 1);
    return NATS_OK;
}

static void configure_security(natsOptions *options)
{
    const char *ca_file = ca_bundle_path(SETTING_NATS_CA);
    const char *credential = setting_given(SETTING_NATS_CREDENTIAL);

    if (credential)
        natsOptions_SetUserCredentialsCallbacks(options, provide_credential, (void *)credential,
                                                sign_nothing, NULL);
    if (!ca_file && !strstr(setting_text(SETTING_NATS_URL), "tls://"))
        return;
    natsOptions_SetSecure(options, true);
    if (natsOptions_LoadCATrustedCertificates(options, ca_file ?: SYSTEM_CA_BUNDLE) != NATS_OK)
        usage_error("--nats-ca must be a file of certificates in PEM, or its content in base64");
}

/* The servers are tried in the order given, followed by any others that the cluster announces. */
static void configure_servers(natsOptions *options)
{
    AUTO_FREE char *copy = xstrdup(setting_required(SETTING_NATS_URL));
    AUTO_LIST struct list urls = {0};

    for (char *rest = copy, *url; (url = strsep(&rest, ", "));)
        if (*url)
            list_add(&urls, url);
    if (urls.count == 0 ||
        natsOptions_SetServers(options, (const char **)urls.items, (int)urls.count) != NATS_OK)
        usage_error("--nats-url must be a URL, or several with commas between them");
    natsOptions_SetNoRandomize(options, true);
}

static natsOptions *make_options(void)
{
    natsOptions *options = NULL;

    if (natsOptions_Create(&options) != NATS_OK)
        die("out of memory");
    configure_servers(options);
    configure_security(options);
    natsOptions_SetName(options, program_invocation_short_name);
    /* Without this, each published message waits up to 1 ms for the flusher thread. */
    natsOptions_SetSendAsap(options, true);
    natsOptions_SetWriteDeadline(options, WRITE_TIMEOUT_MS);
    natsOptions_UseGlobalMessageDelivery(options, true);
    natsOptions_SetMaxReconnect(options, -1);
    natsOptions_SetReconnectWait(options, RECONNECT_INTERVAL_MS);
    natsOptions_SetPingInterval(options, PING_INTERVAL_MS);
    natsOptions_SetErrorHandler(options, on_error, NULL);
    natsOptions_SetDisconnectedCB(options, on_disconnected, NULL);
    natsOptions_SetClosedCB(options, on_closed, NULL);
    return options;
}

static int try_connect(void *options, struct error *err)
{
    natsStatus status = natsConnection_Connect(&connection, options);

    return status == NATS_OK ? 0
                             : fail(err, ENOTCONN, "the bus is unreachable: %s",
                                    nats_GetLastError(NULL) ?: natsStatus_GetText(status));
}

void connection_open(void (*deliver)(struct bus_event *event))
{
    natsOptions *options = make_options();
    struct error err;

    deliver_event = deliver;
    inbox.wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    for (int attempt = 0; worker_run(try_connect, options, &err) < 0; attempt++) {
        if (attempt % 100 == 20)
            log_warning("%s", err.message);
        fiber_sleep(RECONNECT_INTERVAL_MS);
    }
    natsOptions_Destroy(options);
    fiber_spawn(read_inbox, NULL);
}

natsConnection *connection_get(void)
{
    return connection;
}

void connection_subscribe(const char *subject)
{
    natsSubscription *subscription;
    natsStatus status =
        natsConnection_Subscribe(&subscription, connection, subject, on_message, NULL);

    if (status != NATS_OK)
        die("subscribe to %s: %s", subject, natsStatus_GetText(status));
}

void connection_set_batch_interval(int64_t milliseconds)
{
    batch_interval_ms = milliseconds;
}
