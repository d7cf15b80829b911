#include "cli/client/node.h"

#include "cli/client/client.h"
#include "cli/client/progress.h"
#include "lib/async/fiber.h"

#define POLL_INTERVAL_MS 100
/* This is long enough for a service to be restarted. */
#define RETRY_TIMEOUT SECONDS(10)

const struct enum_type node_action_enum = ENUM_TYPE("node action", NODE_ACTIONS);

static int post_with_retries(const char *path, json_t **reply, struct error *err)
{
    int64_t deadline = deadline_in(RETRY_TIMEOUT);

    for (;;) {
        int result = client_call((struct api_request){"POST", path, .reply = reply}, err);

        if (!client_can_retry(result) || now_ms() >= deadline)
            return result;
        fiber_sleep(POLL_INTERVAL_MS);
    }
}

static int check_failures(const json_t *progress, struct error *err)
{
    AUTO_BUFFER struct buffer lines = {0};
    const json_t *failure;
    size_t index;

    json_array_foreach (json_object_get(progress, "failures"), index, failure)
        buffer_printf(&lines, "%s%s: %s", index > 0 ? "\n" : "",
                      json_get_text(failure, "sandbox_id"), json_get_text(failure, "message"));
    return lines.length > 0 ? fail(err, EIO, "%s", lines.data) : 0;
}

int node_run_action(const char *node_id, enum node_action action, struct error *err)
{
    AUTO_FREE char *escaped = client_escape(node_id);
    const char *path = API_PATH("/nodes/%s:%s", escaped, enum_name(&node_action_enum, action));
    json_auto_t *progress = NULL;
    SHOW_PROGRESS(action == NODE_OPEN    ? "Waking sandboxes"
                  : action == NODE_DRAIN ? "Moving sandboxes"
                                         : "Suspending sandboxes");

    /* Repeating the request reports progress. It needs no timeout, because every operation ends. */
    while (!client_caught_signal) {
        TRY(post_with_retries(path, &progress, err));
        if (json_get_integer(progress, "remaining") <= 0)
            return check_failures(progress, err);
        fiber_sleep(POLL_INTERVAL_MS);
    }
    return fail(err, EINTR, "interrupted");
}
