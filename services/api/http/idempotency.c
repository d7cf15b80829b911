#include "services/api/http/idempotency.h"

#include <ctype.h>
#include <string.h>

#include "db/idempotency_keys.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/digest.h"
#include "lib/log.h"
#include "services/api/http/route.h"

#define HEADER "idempotency-key"
#define MAX_KEY_LENGTH 1024
/* After this long without a reply, a repeat assumes that the first attempt's service has died. */
#define FIRST_ATTEMPT_TIMEOUT MINUTES(1)
#define POLL_INTERVAL_MS 50

static struct digest key_hash(const struct request *request)
{
    AUTO_FREE char *scope = xasprintf("%s %s", request->route->method, request->route->pattern);

    return digest_sign(scope, http_header(request->http, HEADER));
}

/* Hashes the parsed request, so that spacing and the order of members do not matter. */
static struct digest request_hash(const struct request *request)
{
    json_auto_t *whole = json_pack("[O,O?]", request->parameters, request->body);
    AUTO_FREE char *text = json_dumps(whole, JSON_COMPACT | JSON_SORT_KEYS);

    return digest_of_text(text ?: "");
}

static bool is_valid_key(const char *key)
{
    for (const char *at = key; *at; at++)
        if (!isprint((unsigned char)*at) && *at != '\t')
            return false;
    return *key && strlen(key) <= MAX_KEY_LENGTH;
}

int idempotency_begin(struct request *request, struct idempotency *idempotency, struct error *err)
{
    const char *key = http_header(request->http, HEADER);
    AUTO_ROWS struct idempotency_key_row *row = NULL;

    idempotency->uuid = id_new("");
    if (!key)
        return 0;
    if (!is_valid_key(key))
        return refuse_field(request, err, "Idempotency-Key",
                            "must be 1 to %d printable ASCII characters", MAX_KEY_LENGTH);

    struct digest hash = request_hash(request);
    TRY(db_idempotency_key_insert(request->org_id.text, key_hash(request).text, hash.text,
                                  idempotency->uuid.text, &row, err));
    if (!text_equal(row->request_hash, hash.text))
        return refuse(request, err, IDEMPOTENCY_CONFLICT,
                      "this Idempotency-Key was used for a different request");
    idempotency->repeated = !text_equal(row->uuid, idempotency->uuid.text);
    idempotency->uuid = id_copy(row->uuid);
    idempotency->reply = json_incref(row->reply);
    return 0;
}

int idempotency_save_reply(struct request *request, const char *json, struct error *err)
{
    if (http_header(request->http, HEADER))
        TRY(db_idempotency_key_set_reply(request->org_id.text, key_hash(request).text, json, err));
    return 0;
}

int idempotency_reply(struct request *request, json_t *reply, struct error *err)
{
    json_auto_t *owned = reply;
    AUTO_FREE char *text = json_serialize(owned);

    TRY(idempotency_save_reply(request, text, err));
    return reply_text(request, 200, JSON_TYPE, text);
}

int idempotency_replay_or_begin(struct request *request, struct idempotency *idempotency,
                                bool *replayed, struct error *err)
{
    int64_t deadline = deadline_in(FIRST_ATTEMPT_TIMEOUT);

    TRY(idempotency_begin(request, idempotency, err));
    while (idempotency->repeated && !idempotency->reply && now_ms() < deadline) {
        if (fiber_sleep(POLL_INTERVAL_MS) < 0)
            return fail(err, ECANCELED, "the client has gone");
        TRY(idempotency_begin(request, idempotency, err));
    }
    *replayed = idempotency->reply != NULL;
    if (*replayed)
        return reply_json(request, 200, TAKE(idempotency->reply));
    idempotency->owner = http_header(request->http, HEADER) ? request : NULL;
    return 0;
}

void idempotency_done(struct idempotency *idempotency)
{
    AUTO_SHIELD bool shield = fiber_shield();
    const struct request *owner = idempotency->owner;
    struct error err;

    json_decref(idempotency->reply);
    if (owner && !http_has_responded(owner->http) &&
        db_idempotency_key_release(owner->org_id.text, key_hash(owner).text, &err) < 0)
        log_warning("release an idempotency key: %s", err.message);
}
