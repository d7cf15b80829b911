#include "services/api/auth/revocation.h"

#include "lib/alloc.h"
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

static int end_revoked(struct error *err)
{
    json_auto_t *in_use = json_object();
    AUTO_RESULT PGresult *row = NULL;
    struct revocable *each;

    LIST_FOREACH (each, &revocables, link)
        if (*each->request->key_hash.text)
            json_object_set_new(in_use, each->request->key_hash.text, json_true());
    if (json_object_size(in_use) == 0)
        return 0;

    AUTO_FREE char *hashes = json_serialize(in_use);
    TRY(untyped_query(NULL, &row, err,
                      "SELECT json_object_agg(hash, true) ended FROM json_object_keys($1) hash"
                      " WHERE NOT key_is_valid(hash)",
                      hashes));

    json_auto_t *ended = untyped_json(row, 0, "ended");
    LIST_FOREACH (each, &revocables, link) {
        if (!json_object_get(ended, each->request->key_hash.text))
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
        if (end_revoked(&err) < 0 && err.code != ENOTCONN)
            log_warning("look for revoked keys: %s", err.message);
}
