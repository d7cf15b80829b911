#include "cli/stack/control.h"

#include <string.h>
#include <sys/wait.h>

#include "cli/client/client.h"
#include "cli/client/node.h"
#include "cli/client/profile.h"
#include "cli/client/progress.h"
#include "cli/stack/log_reader.h"
#include "cli/stack/objects_location.h"
#include "cli/supervisor/join.h"
#include "cli/supervisor/state_directory.h"
#include "cli/supervisor/supervisor.h"
#include "cli/templates/first_boot.h"
#include "common/template.h"
#include "lib/async/fiber.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

#define START_TIMEOUT MINUTES(10)
#define JOIN_TIMEOUT SECONDS(90)
#define POLL_INTERVAL_MS 50
/* While the stack starts, the poll interval grows by the time waited so far, divided by this. */
#define POLL_BACKOFF_DIVISOR 50

/* Runs an action on the node of the stack in the state directory, whatever BERTH_URL says. */
static int run_on_local_node(enum node_action action, struct error *err)
{
    AUTO_FREE char *path = state_path(CLIENT_FILE);
    static json_t *file; /* owns the strings of the two settings */

    if (!file)
        file = json_load_file(path, 0, NULL);
    setting_override(SETTING_URL, json_get_text(file, "url"));
    setting_override(SETTING_TOKEN, json_get_text(file, "token"));
    return node_run_action(setting_rows[SETTING_NODE_ID].default_value, action, err);
}

void stack_wake_sandboxes(void)
{
    struct error err;

    if (stack_has_joined() || run_on_local_node(NODE_OPEN, &err) == 0)
        return;

    AUTO_FREE char *cause = text_printable(err.message);
    fprintf(stderr, "berth: some sandboxes could not be woken: %s\n", cause);
}

static int suspend_sandboxes(struct error *err)
{
    struct error wake_error;

    if (stack_has_joined())
        return join_suspend_sandboxes(err);

    int result = run_on_local_node(NODE_CLOSE, err);
    if (result < 0 && result != -ENOTCONN && run_on_local_node(NODE_OPEN, &wake_error) < 0)
        fputs("berth: some sandboxes could not be woken again; see berth ls\n", stderr);
    return result;
}

int stack_suspend_and_stop(struct error *err)
{
    if (state_supervisor_pid() && suspend_sandboxes(err) < 0)
        return fail(
            err, err->code,
            "%s\nThe stack is still running, because some sandboxes could not be suspended.\n"
            "With berth down --force they lose their processes, and boot from their disks.",
            err->message);
    return supervisor_stop(err);
}

/*
 * Returns whether the local node has reported after `since`, and a warm VM shows that guests can
 * run. `node` gets the API's JSON for the node.
 */
static bool is_ready(const char *since, json_t **node)
{
    json_auto_t *nodes = NULL;
    int64_t warm_vms = 0;
    struct error err;

    if (client_list("/nodes", &nodes, &err) < 0 ||
        client_call((struct api_request){"GET", "/templates/" DEFAULT_TEMPLATE}, &err) < 0)
        return false;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *each = json_array_get(nodes, i);

        warm_vms += json_get_integer(each, "warm_vms");
        if (text_equal(json_get_text(each, "id"), setting_rows[SETTING_NODE_ID].default_value)) {
            json_decref(*node);
            *node = json_incref(each);
        }
    }
    return strcmp(json_get_text(*node, "seen_at") ?: "", since) > 0 &&
           !json_get_text(*node, "fault") && (warm_vms > 0 || setting_integer(SETTING_POOL) == 0);
}

static int wait_until_ready(pid_t supervisor, struct stack_log *log, const char *since,
                            json_t **node, struct error *err)
{
    bool joined = stack_has_joined();
    int64_t started_at = now_ms(), deadline = deadline_in(joined ? JOIN_TIMEOUT : START_TIMEOUT);
    SHOW_PROGRESS("Starting Berth");

    /* A node that joins a cluster has no API key, so only its log can show that it is ready. */
    while (joined ? !log->node_is_ready : !is_ready(since, node)) {
        bool exited = waitpid(supervisor, NULL, WNOHANG) != 0;

        TRY(stack_log_check(log, err));
        if (exited || client_caught_signal || now_ms() > deadline)
            return fail(err, EIO, "the stack did not start; see " STATE_LOG " in %s%s%s",
                        setting_text(SETTING_STATE), *log->last_warning ? "\n" : "",
                        log->last_warning);
        /* On a slow host, frequent polling would take CPU time from the services. */
        fiber_sleep(POLL_INTERVAL_MS + (now_ms() - started_at) / POLL_BACKOFF_DIVISOR);
    }
    return 0;
}

/* `node` is NULL if this host has joined a cluster. */
static void announce(const json_t *node)
{
    if (!node) {
        printf("This host is the node %s of its cluster.\n", setting_text(SETTING_NODE_ID));
        fflush(stdout);
        return;
    }
    printf("Berth is up at %s (%s, %s).\n", setting_text(SETTING_URL),
           json_get_text(node, "runtime"), json_get_text(node, "accelerator"));
    fflush(stdout);
    if (text_equal(json_get_text(node, "accelerator"), "emulated"))
        fputs("Guests are emulated: they compute much more slowly, and QEMU does not treat "
              "emulation as a\n"
              "security boundary. Use --accelerator kvm to refuse emulation.\n",
              stderr);
}

int stack_start(bool detach, struct error *err)
{
    AUTO(stack_log_done) struct stack_log log = {0};
    struct timestamp since = timestamp_of(wall_us());
    json_auto_t *node = NULL;
    pid_t supervisor;

    stack_log_open(&log);
    client_catch_signals();
    TRY(supervisor_start(&supervisor, err));
    if (wait_until_ready(supervisor, &log, since.text, &node, err) < 0 ||
        (!stack_has_joined() && objects_location_save(err) < 0)) {
        if (waitpid(supervisor, NULL, WNOHANG) == 0 && kill(supervisor, SIGTERM) == 0)
            waitpid(supervisor, NULL, 0);
        return failed(err);
    }
    stack_wake_sandboxes();
    announce(node);
    if (!stack_has_joined())
        first_boot_run_requested();
    if (detach)
        return 0;
    while (!client_caught_signal &&
           program_wait(supervisor, deadline_in(POLL_INTERVAL_MS), NULL) == -ETIMEDOUT)
        stack_log_print(&log);
    client_caught_signal = 0;
    return stack_suspend_and_stop(err);
}
