/* `berth mcp`: relays an MCP client's messages between standard input and output and the API. */
#include <pthread.h>
#include <string.h>
#include <sys/queue.h>

#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "cli/connect/mcp_repo.h"
#include "lib/alloc.h"

#define PARSE_ERROR (-32700)
#define INTERNAL_ERROR (-32603)

/* A message that a thread is forwarding. */
struct exchange {
    LIST_ENTRY(exchange) link;
    json_t *message;
    volatile sig_atomic_t canceled;
};

static struct buffer endpoint;
static struct mcp_repo repo;
static LIST_HEAD(, exchange) exchanges;
static pthread_mutex_t exchanges_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t exchange_ended = PTHREAD_COND_INITIALIZER;

/* Takes `message`. */
static void print_message(json_t *message)
{
    json_auto_t *owned = message;
    AUTO_FREE char *line = json_serialize(owned);

    flockfile(stdout);
    puts(line);
    fflush(stdout);
    funlockfile(stdout);
}

static void print_error(json_t *id, int code, const char *message)
{
    print_message(json_pack("{s:s,s:O?,s:{s:i,s:o}}", "jsonrpc", "2.0", "id", id, "error", "code",
                            code, "message", json_text(message)));
}

/* Returns NULL unless it is a request. A notification has no id, and a response has no method. */
static json_t *request_id_of(const json_t *message)
{
    return json_get_text(message, "method") ? json_object_get(message, "id") : NULL;
}

static int send_to_api(struct exchange *exchange, json_t **reply, struct error *err)
{
    return client_call((struct api_request){"POST", endpoint.data, json_incref(exchange->message),
                                            .reply = reply, .interruptible = true, .at_root = true},
                       err);
}

static void forward_message(struct exchange *exchange)
{
    json_t *id = request_id_of(exchange->message);
    json_auto_t *reply = NULL;
    struct error err;
    int result = id && repo.directory && mcp_repo_handles(exchange->message)
                     ? mcp_repo_serve(&repo, exchange->message, &reply, &err)
                     : send_to_api(exchange, id ? &reply : NULL, &err);

    if (!id || exchange->canceled)
        return;
    if (result < 0)
        print_error(id, INTERNAL_ERROR, err.message);
    else
        print_message(TAKE(reply));
}

static void *forwarding_thread(void *argument)
{
    AUTO_FREE struct exchange *exchange = argument;

    client_set_thread_cancel_flag(&exchange->canceled);
    forward_message(exchange);
    api_client_disconnect();
    pthread_mutex_lock(&exchanges_lock);
    LIST_REMOVE(exchange, link);
    json_decref(exchange->message);
    pthread_cond_signal(&exchange_ended);
    pthread_mutex_unlock(&exchanges_lock);
    return NULL;
}

/* Each message has its own thread, because a client may send more while a command runs. */
static int begin_exchange(json_t *message, struct error *err)
{
    struct exchange *exchange = NEW(struct exchange);
    pthread_t thread;

    exchange->message = json_incref(message);
    pthread_mutex_lock(&exchanges_lock);
    LIST_INSERT_HEAD(&exchanges, exchange, link);
    pthread_mutex_unlock(&exchanges_lock);
    if ((errno = pthread_create(&thread, NULL, forwarding_thread, exchange)) != 0)
        return fail_errno(err, "start a thread");
    pthread_detach(thread);
    return 0;
}

/* This closes the request's connection, which ends the call whichever API process is serving it. */
static void cancel_exchange(const json_t *request_id)
{
    struct exchange *exchange;

    pthread_mutex_lock(&exchanges_lock);
    LIST_FOREACH (exchange, &exchanges, link)
        if (json_equal(request_id_of(exchange->message), request_id))
            exchange->canceled = true;
    pthread_mutex_unlock(&exchanges_lock);
}

static void await_exchanges(void)
{
    pthread_mutex_lock(&exchanges_lock);
    while (!LIST_EMPTY(&exchanges))
        pthread_cond_wait(&exchange_ended, &exchanges_lock);
    pthread_mutex_unlock(&exchanges_lock);
}

static int forward_input(struct error *err)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;

    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;) {
        json_error_t parse_error;
        json_auto_t *message = json_loadb(line, length, JSON_ALLOW_NUL, &parse_error);

        if (!message && line[strspn(line, " \t\r\n")])
            print_error(NULL, PARSE_ERROR, parse_error.text);
        else if (text_equal(json_get_text(message, "method"), "notifications/cancelled"))
            cancel_exchange(json_object_get(json_object_get(message, "params"), "requestId"));
        else if (message)
            TRY(begin_exchange(message, err));
    }
    await_exchanges();
    return 0;
}

static void add_query_parameter(const char *name, const char *const *values)
{
    buffer_printf(&endpoint, "%s%s=", strchr(endpoint.data, '?') ? "&" : "?", name);
    for (const char *const *value = values; *value; value++) {
        AUTO_FREE char *escaped = client_escape(*value);

        buffer_printf(&endpoint, "%s%s", value == values ? "" : ",", escaped);
    }
}

int command_mcp(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth mcp [OPTIONS]",
        "Serves the Model Context Protocol on standard input and output, so that an agent can use\n"
        "sandboxes. The sandboxes have only the network access that these options allow."};
    AUTO_LIST struct list allow = {0};
    AUTO_LIST struct list secrets = {0};
    const char *template = NULL, *scope = NULL, *directory = NULL;
    const struct option_row options[] = {
        {"template", 't', "NAME",
         "Template to start from unless the agent names one; seed by default", .value = &template},
        {"repo", 0, "DIR", "Copy this git repository into each sandbox, and offer a pull",
         .value = &directory},
        NETWORK_OPTIONS(allow, secrets),
        {"scope", 0, "NAME",
         "Separate these sandboxes from those of other agents with the same options",
         .value = &scope},
        {0},
    };

    command_parse(invocation, &usage, options);
    if (directory)
        TRY(mcp_repo_open(&repo, directory, err));
    buffer_printf(&endpoint, "/mcp");
    add_query_parameter("allow", list_array(&allow));
    add_query_parameter("secret", list_array(&secrets));
    /* An agent must not see the sandboxes that hold another repository. */
    add_query_parameter("scope", directory ? TEXTS(scope ?: "", repo.directory) : TEXTS(scope));
    if (template)
        add_query_parameter("template", TEXTS(template));
    repo.endpoint = endpoint.data;

    /* This checks the options, and loads the profile before several threads need it. */
    TRY(client_call((struct api_request){"POST", endpoint.data,
                                         json_pack("{s:s,s:i,s:s}", "jsonrpc", "2.0", "id", 0,
                                                   "method", "initialize"),
                                         .at_root = true},
                    err));
    return forward_input(err);
}
