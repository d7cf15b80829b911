#include "cli/client/node.h"

#include "cli/client/client.h"
#include "cli/client/profile.h"
#include "cli/supervisor/state_directory.h"
#include "lib/async/fiber.h"
#include "lib/service/settings.h"

#define POLL_MS 100
/* For a service that is being started again. */
#define OUTAGE_TIMEOUT SECONDS(10)

/* Whatever stack the environment names, this is the one to turn. */
static void become_client(void)
{
    AUTO_FREE char *path = state_path(CLIENT_FILE);
    static json_t *file;

    file = file ?: json_load_file(path, 0, NULL);
    setting_override(SETTING_URL, json_get_text(file, "url"));
    setting_override(SETTING_TOKEN, json_get_text(file, "token"));
}

static int call_patiently(const char *method, const char *path, json_t **reply, struct error *err)
{
    int64_t deadline = deadline_in(OUTAGE_TIMEOUT);
    int result;

    do
        result = client_call((struct api_request){method, path, .reply = reply}, err);
    while ((result == -ENOTCONN || result == -EAGAIN) && now_ms() < deadline &&
           fiber_sleep(POLL_MS) == 0);
    return result;
}

/* Every operation ends, and so does this. */
static int turn(const char *node_id, const char *verb, struct buffer *failures, struct error *err)
{
    json_auto_t *progress = NULL;
    const json_t *failure;
    size_t index;

    do {
        if (client_caught_signal)
            return fail(err, EINTR, "interrupted");
        TRY(call_patiently("POST", API_PATH("/nodes/%s:%s", node_id, verb), &progress, err));
    } while (json_get_integer(progress, "remaining") > 0 && fiber_sleep(POLL_MS) == 0);
    json_array_foreach (json_object_get(progress, "failures"), index, failure)
        buffer_printf(failures, "%s%s: %s", failures->length ? "\n" : "",
                      json_get_text(failure, "sandbox_id"), json_get_text(failure, "message"));
    return 0;
}

int node_run_action(const char *node_id, const char *verb, struct error *err)
{
    AUTO_FREE char *escaped = client_escape(node_id);
    AUTO_BUFFER struct buffer failures = {0};

    TRY(turn(escaped, verb, &failures, err));
    return failures.length ? fail(err, EIO, "%s", failures.data) : 0;
}

int stack_turn(const char *verb, struct error *err)
{
    become_client();
    return node_run_action(setting_rows[SETTING_NODE_ID].default_value, verb, err);
}
