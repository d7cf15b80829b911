/* `berth mcp`: relays an MCP client's messages between standard input and output and the API. */
#include <pthread.h>
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "cli/commands.h"

#define PARSE_ERROR (-32700)
#define INTERNAL_ERROR (-32603)

static struct buffer endpoint;
/* Each forwarding thread holds a read lock, so taking the write lock waits for all of them. */
static pthread_rwlock_t in_flight = PTHREAD_RWLOCK_INITIALIZER;
/* Keeps the main thread waiting until a new thread has taken its read lock. */
static pthread_barrier_t lock_taken;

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

/* Only a request gets a reply. A notification has no id, and a response has no method. */
static void forward_message(json_t *message)
{
    json_t *id = json_get_text(message, "method") ? json_object_get(message, "id") : NULL;
    json_t *reply = NULL;
    struct error err;
    int result = client_call((struct api_request){"POST", endpoint.data, json_incref(message),
                                                  .reply = id ? &reply : NULL, .at_root = true},
                             &err);

    if (!id)
        return;
    if (result < 0)
        print_error(id, INTERNAL_ERROR, err.message);
    else
        print_message(reply);
}

/* Each message has its own thread, because a client may send more while a command runs. */
static void *forwarding_thread(void *argument)
{
    json_auto_t *message = argument;

    pthread_rwlock_rdlock(&in_flight);
    pthread_barrier_wait(&lock_taken);
    forward_message(message);
    api_client_disconnect();
    pthread_rwlock_unlock(&in_flight);
    return NULL;
}

static int forward_input(struct error *err)
{
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;

    pthread_barrier_init(&lock_taken, NULL, 2);
    for (ssize_t length; (length = getline(&line, &capacity, stdin)) > 0;) {
        json_error_t parse_error;
        json_t *message = json_loadb(line, length, JSON_ALLOW_NUL, &parse_error);
        pthread_t thread;

        if (!message && line[strspn(line, " \t\r\n")])
            print_error(NULL, PARSE_ERROR, parse_error.text);
        if (!message)
            continue;
        if ((errno = pthread_create(&thread, NULL, forwarding_thread, message)) != 0)
            return fail_errno(err, "start a thread");
        pthread_detach(thread);
        pthread_barrier_wait(&lock_taken);
    }
    pthread_rwlock_wrlock(&in_flight);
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
    const char *template = NULL, *scope = NULL;
    const struct option_row options[] = {
        {"template", 't', "NAME",
         "Template to start from unless the agent names one; seed by default", .value = &template},
        NETWORK_OPTIONS(allow, secrets),
        {"scope", 0, "NAME",
         "Separate these sandboxes from those of other agents with the same options",
         .value = &scope},
        {0},
    };

    command_parse(invocation, &usage, options);
    buffer_printf(&endpoint, "/mcp");
    add_query_parameter("allow", list_array(&allow));
    add_query_parameter("secret", list_array(&secrets));
    add_query_parameter("scope", TEXTS(scope));
    if (template)
        add_query_parameter("template", TEXTS(template));

    /* This checks the options, and loads the profile before several threads need it. */
    TRY(client_call((struct api_request){"POST", endpoint.data,
                                         json_pack("{s:s,s:i,s:s}", "jsonrpc", "2.0", "id", 0,
                                                   "method", "initialize"),
                                         .at_root = true},
                    err));
    return forward_input(err);
}
