/*
 * Creates sandboxes over HTTP, and prints how many microseconds each took, one on each line. A
 * create is finished when the API answers that the sandbox is running. Any other answer is fatal.
 *
 * At a fixed rate, each time is measured from when its request was due, so a stall counts against
 * every request that it delays.
 */
#include <string.h>
#include <sys/timerfd.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/json.h"
#include "lib/log.h"
#include "lib/net/socket.h"
#include "lib/net/stream.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "schemas/lifecycle.h"

#define SECOND_US 1000000
#define REQUEST_TIMEOUT SECONDS(60)
#define MAX_HEAD_SIZE KIB(16)
#define MAX_CONNECTIONS 512
#define LENGTH_HEADER "\r\ncontent-length:"
#define CREATE_BODY "{\"metadata\":{\"task\":\"t%ld\",\"team\":\"load\"}}"

static struct {
    struct address api;
    int64_t seconds, rate, clients;
    bool deletes;
} plan;

static int64_t began_us, due_count, taken_count;
static struct list fibers, idle;
static bool is_over;

/* Replaces `operation` with the one in the answer. */
static int run_operation(struct stream *api, const char *method, const char *path, const char *body,
                         json_t **operation, struct error *err)
{
    AUTO_FREE char *request =
        xasprintf("%s %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"
                  "Prefer: wait=60\r\nContent-Type: application/json\r\n"
                  "Content-Length: %zu\r\n\r\n%s",
                  method, path, setting_required(SETTING_TOKEN), strlen(body), body);
    size_t head;

    api->deadline = deadline_in(REQUEST_TIMEOUT);
    TRY(stream_write(api, request, strlen(request), err));
    TRY(stream_require_delimiter(api, "\r\n\r\n", MAX_HEAD_SIZE, &head, err));

    const char *length = strcasestr(api->input.data, LENGTH_HEADER);
    size_t whole = head + (length ? strtoul(length + strlen(LENGTH_HEADER), NULL, 10) : 0);
    TRY(stream_require(api, whole, err));

    json_auto_t *answer = json_parse(api->input.data + head);
    json_decref(*operation);
    *operation = json_incref(json_object_get(answer, "operation"));
    if (operation_state_parse(json_get_text(*operation, "state")) != OP_STATE_SUCCEEDED)
        return fail(err, EIO, "%s %s: %s", method, path, api->input.data + head);
    buffer_consume(&api->input, whole);
    return 0;
}

static int create(struct stream *api, int64_t number, int64_t since_us, struct error *err)
{
    json_auto_t *operation = NULL;
    char text[128];

    TRY(run_operation(api, "POST", "/v1/sandboxes", FORMAT(text, CREATE_BODY, number), &operation,
                      err));

    const json_t *sandbox = json_object_get(operation, "result");
    if (sandbox_state_parse(json_get_text(sandbox, "state")) != STATE_RUNNING)
        return fail(err, EIO, "%s does not run", json_get_text(operation, "target_id"));
    printf("%ld\n", now_us() - since_us);
    FORMAT(text, "/v1/sandboxes/%s", json_get_text(operation, "target_id"));
    return plan.deletes ? run_operation(api, "DELETE", text, "", &operation, err) : 0;
}

/* Returns whether there is another create to make. */
static bool wait_for_next_create(void)
{
    struct condition needed = {0};

    if (!plan.rate)
        return now_us() < began_us + plan.seconds * SECOND_US;
    while (taken_count == due_count && !is_over) {
        list_add(&idle, &needed);
        condition_wait(&needed, NO_DEADLINE);
    }
    return taken_count < due_count;
}

static void run_client(void *argument UNUSED)
{
    struct error err;
    int socket;

    if (socket_dial(&plan.api, deadline_in(REQUEST_TIMEOUT), &socket, &err) < 0)
        die("%s", err.message);

    AUTO_STREAM struct stream *api = stream_new(socket);
    while (wait_for_next_create()) {
        int64_t number = ++taken_count;

        if (create(api, number, plan.rate ? began_us + number * (SECOND_US / plan.rate) : now_us(),
                   &err) < 0)
            die("%s", err.message);
    }
}

static void add_client(void)
{
    if (idle.count > 0)
        condition_broadcast(idle.items[--idle.count]);
    else if (fibers.count < MAX_CONNECTIONS)
        list_add(&fibers, fiber_start(run_client, NULL));
}

static void create_at_fixed_rate(void)
{
    AUTO_CLOSE int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    struct timespec period = {.tv_nsec = SECOND_US / plan.rate * 1000};
    uint64_t ticks;

    if (timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL) < 0)
        die("set a timer: %m");
    while (due_count < plan.seconds * plan.rate && fiber_wait_fd(timer, POLLIN, NO_DEADLINE) == 0 &&
           read(timer, &ticks, sizeof(ticks)) > 0)
        for (; ticks > 0 && due_count < plan.seconds * plan.rate; ticks--, due_count++)
            add_client();
    for (is_over = true; idle.count > 0;)
        add_client();
}

static void run(void *argument UNUSED)
{
    began_us = now_us();
    for (int64_t i = 0; i < plan.clients; i++)
        add_client();
    if (plan.rate)
        create_at_fixed_rate();
    for (size_t i = 0; i < fibers.count; i++)
        fiber_join(fibers.items[i]);
    loop_stop();
}

int main(int argc, char **argv)
{
    const char *rate = NULL, *clients = NULL;
    const struct usage usage = {"control-load [OPTIONS] ADDRESS:PORT SECONDS",
                                "Creates sandboxes, and times each.", 2, 2};
    const struct option_row rows[] = {
        {"rate", 0, "N", "Begin this many a second", .value = &rate},
        {"clients", 0, "N", "Keep this many under way", .value = &clients},
        {"delete", 0, NULL, "Delete each once it runs", .flag = &plan.deletes},
        {0},
    };
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, rows, argc, argv);
    struct error err;

    if (address_parse(&plan.api, operands[0], 0, &err) < 0)
        usage_error("%s", err.message);
    if (!text_to_integer(operands[1], 1, 3600, &plan.seconds) ||
        !(rate ? text_to_integer(rate, 2, 100000, &plan.rate)
               : text_to_integer(clients, 1, MAX_CONNECTIONS, &plan.clients)))
        usage_error("give a number of seconds, and a --rate or a number of --clients");
    fiber_spawn(run, NULL);
    loop_run();
}
