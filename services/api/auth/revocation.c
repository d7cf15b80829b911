#include "services/api/auth/revocation.h"

#include "db/api_keys.h"
#include "lib/log.h"

#define CHECK_INTERVAL_MS 500

static LIST_HEAD(, revocable) revocables;

void revocable_start(struct revocable *revocable, struct request *request)
{
    *revocable = (struct revocable){.request = request, .fiber = fiber_self()};
    LIST_INSERT_HEAD(&revocables, revocable, link);
}

void revocable_done(struct revocable *revocable)
{
    LIST_REMOVE(revocable, link);
}

static int cancel_revoked(struct error *err)
{
    json_auto_t *in_use = json_object();
    json_auto_t *revoked = json_object();
    AUTO_ROWS struct key_hash_row *rows = NULL;
    struct revocable *each;

    LIST_FOREACH (each, &revocables, link)
        if (*each->request->key_hash.text)
            json_object_set_new(in_use, each->request->key_hash.text, json_true());
    if (json_object_size(in_use) == 0)
        return 0;

    TRY(db_api_key_list_revoked(in_use, &rows, err));
    for (size_t i = 0; i < db_row_count(rows); i++)
        json_object_set_new(revoked, rows[i].hash, json_true());
    LIST_FOREACH (each, &revocables, link) {
        if (!json_object_get(revoked, each->request->key_hash.text))
            continue;
        each->request->is_revoked = true;
        fiber_cancel(each->fiber);
    }
    return 0;
}

void revocation_watch(void *argument UNUSED)
{
    struct error err;

    while (fiber_sleep(CHECK_INTERVAL_MS) == 0)
        if (cancel_revoked(&err) < 0 && err.code != ENOTCONN)
            log_warning("check for revoked keys: %s", err.message);
}
