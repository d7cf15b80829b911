#include "services/api/e2b/secrets.h"

#include <ctype.h>

#include "lib/alloc.h"
#include "services/api/e2b/views.h"
#include "services/api/network/credentials.h"

#define ID_PREFIX "sec_"

/* `e2b` holds its metadata and how often it has been set, since gaining a host is a version too. */
#define SECRET_ITEM \
    "json_build_object('secretID', '" ID_PREFIX "' || id, 'name', name," \
    " 'currentVersion', coalesce((e2b ->> 'version')::bigint, version)," \
    " 'metadata', coalesce(e2b -> 'metadata', '{}'), 'randomizedPlaceholder', false," \
    " 'placeholder', '${e2b.secrets.' || name || '}', 'createdAt', created_at," \
    " 'updatedAt', updated_at) item"

static int load(struct request *request, const char *reference, PGresult **row, struct error *err)
{
    int found =
        untyped_query(NULL, row, err,
                      "SELECT id, e2b, hosts, " SECRET_ITEM " FROM credentials WHERE org_id = $1"
                      " AND ('" ID_PREFIX "' || id = $2 OR name IN ($2, lower($2)))"
                      " ORDER BY name = $2 DESC",
                      request->org_id.text, reference);

    return found ?: refuse(request, err, NOT_FOUND, "there is no secret %s", reference);
}

static int reply_secret(struct request *request, unsigned status, const char *reference,
                        struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;

    TRY(load(request, reference, &row, err));
    return reply_json(request, status, untyped_json(row, 0, "item"));
}

int e2b_secret_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    bool randomized = false;
    const char *given = NULL;
    struct id id;

    TRY(input_boolean(&body, "randomizedPlaceholder", &randomized, err));
    if (randomized)
        return e2b_refuse_unsupported(&body, TEXTS("randomizedPlaceholder"), err);
    TRY(input_text(&body, "name", MUST, MAX_CREDENTIAL_NAME_LENGTH, &given, err));
    TRY(input_metadata(&body, "metadata", err));

    AUTO_FREE char *name = xstrdup(given);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (text_after(name, ID_PREFIX))
        return input_refuse(&body, "name", err, "must not start with " ID_PREFIX ", as ids do");

    json_auto_t *native = json_pack("{s:s,s:O*}", "name", name, "value", input_get(&body, "value"));
    json_auto_t *notes =
        json_pack("{s:i,s:O*}", "version", 1, "metadata", input_get(&body, "metadata"));
    TRY(credential_add(&(struct input){request, native}, notes, &id, err));
    return reply_secret(request, 201, name, err);
}

int e2b_secrets_list(struct request *request, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    struct e2b_page page;

    TRY(e2b_page_read(request, &page, err));
    TRY(untyped_query(NULL, &rows, err,
                      "SELECT name AS key, " SECRET_ITEM " FROM credentials"
                      " WHERE org_id = $1 AND name > $2 ORDER BY name LIMIT $3",
                      request->org_id.text, page.after ?: "", DECIMAL(page.limit + 1)));
    return e2b_page_reply(request, &page, rows, err);
}

int e2b_secret_get(struct request *request, struct error *err)
{
    return reply_secret(request, 200, request_parameter(request, "secret"), err);
}

int e2b_secret_update(struct request *request, struct error *err)
{
    const char *reference = request_parameter(request, "secret");
    struct input body = input_of_body(request);
    json_auto_t *native = json_pack("{s:O*}", "value", input_get(&body, "value"));
    AUTO_FREE char *metadata = json_serialize(input_get(&body, "metadata"));
    AUTO_RESULT PGresult *row = NULL;

    TRY(input_metadata(&body, "metadata", err));
    TRY(load(request, reference, &row, err));
    TRY(credential_replace(&(struct input){request, native}, untyped_text(row, 0, "id"), err));
    TRY(untyped_query(
        NULL, NULL, err,
        "UPDATE credentials SET e2b = jsonb_strip_nulls(jsonb_build_object("
        "  'version', (e2b ->> 'version')::bigint + 1,"
        "  'metadata', coalesce($2, e2b -> 'metadata'))) WHERE id = $1 AND e2b IS NOT NULL",
        untyped_text(row, 0, "id"), metadata));
    return reply_secret(request, 200, reference, err);
}

int e2b_secret_delete(struct request *request, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;

    TRY(load(request, request_parameter(request, "secret"), &row, err));
    TRY(credential_remove(request, untyped_text(row, 0, "id"), err));
    return reply_nothing(request);
}

int e2b_secret_use(struct request *request, const char *name, const char *host,
                   struct id *credential_id, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;

    if (load(request, name, &row, err) < 0)
        return request->refusal == NOT_FOUND
                   ? refuse_field(request, err, "rules", "there is no secret %s", name)
                   : failed(err);
    *credential_id = id_copy(untyped_text(row, 0, "id"));
    return untyped_text(row, 0, "e2b")
               ? credential_add_host(request, credential_id->text, host, err)
               : 0;
}
