#include "services/api/mcp/cancel.h"

#include "lib/async/fiber.h"
#include "lib/map.h"

static struct map calls;

/* Returns the empty digest for a client that has no session. */
static struct digest key_of(const struct request *request, const json_t *request_id)
{
    const char *session = http_header(request->http, "mcp-session-id");

    if (!session || !request_id)
        return (struct digest){0};

    json_auto_t *parts =
        json_pack("[s,o,O]", request->org_id.text, json_text(session), (json_t *)request_id);
    AUTO_FREE char *text = json_serialize(parts);
    return digest_of_text(text);
}

void cancel_begin_session(struct request *request)
{
    http_set_header(request->http, "Mcp-Session-Id", token_new().text);
}

void cancelable_begin(struct cancelable *call, const struct request *request)
{
    call->key = key_of(request, json_object_get(request->body, "id"));
    call->fiber = fiber_self();
    if (*call->key.text)
        map_put(&calls, call->key.text, call);
}

void cancelable_done(struct cancelable *call)
{
    if (map_get(&calls, call->key.text) == call)
        map_remove(&calls, call->key.text);
}

void cancel_call(const struct request *notification, const json_t *request_id)
{
    struct cancelable *call = map_get(&calls, key_of(notification, request_id).text);

    if (!call)
        return;
    call->canceled = true;
    fiber_cancel(call->fiber);
}
