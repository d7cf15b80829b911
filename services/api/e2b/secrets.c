#include "services/api/e2b/secrets.h"

#include <ctype.h>

#include "db/credentials.h"
#include "lib/alloc.h"
#include "services/api/e2b/views.h"
#include "services/api/network/credentials.h"

static int load(struct request *request, const char *reference, struct e2b_secret_row **row,
                struct error *err)
{
    TRY(db_credential_find_e2b(request->org_id.text, reference, row, err));
    return *row ? 0 : refuse(request, err, NOT_FOUND, "there is no secret %s", reference);
}

static int reply_secret(struct request *request, unsigned status, const char *reference,
                        struct error *err)
{
    AUTO_ROWS struct e2b_secret_row *row = NULL;

    TRY(load(request, reference, &row, err));
    return reply_json(request, status, json_incref(row->item));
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
    TRY(input_text(&body, "name", FIELD_REQUIRED, MAX_CREDENTIAL_NAME_LENGTH, &given, err));
    TRY(input_metadata(&body, "metadata", err));

    AUTO_FREE char *name = xstrdup(given);
    for (char *letter = name; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    if (text_after(name, E2B_SECRET_PREFIX))
        return input_refuse(&body, "name", err,
                            "must not start with " E2B_SECRET_PREFIX ", as ids do");

    json_auto_t *native = json_pack("{s:s,s:O*}", "name", name, "value", input_get(&body, "value"));
    json_auto_t *notes =
        json_pack("{s:i,s:O*}", "version", 1, "metadata", input_get(&body, "metadata"));
    TRY(credential_add(&(struct input){request, native}, notes, &id, err));
    return reply_secret(request, 201, name, err);
}

int e2b_secrets_list(struct request *request, struct error *err)
{
    AUTO_ROWS struct page_row *rows = NULL;
    struct e2b_page page;

    TRY(e2b_page_read(request, &page, err));
    TRY(db_credential_list_e2b(request->org_id.text, e2b_page_range(&page), &rows, err));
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
    AUTO_ROWS struct e2b_secret_row *row = NULL;

    TRY(input_metadata(&body, "metadata", err));
    TRY(load(request, reference, &row, err));
    TRY(credential_replace(&(struct input){request, native}, row->id, err));
    TRY(db_credential_update_e2b(row->id, input_get(&body, "metadata"), err));
    return reply_secret(request, 200, reference, err);
}

int e2b_secret_delete(struct request *request, struct error *err)
{
    AUTO_ROWS struct e2b_secret_row *row = NULL;

    TRY(load(request, request_parameter(request, "secret"), &row, err));
    TRY(credential_remove(request, row->id, err));
    return reply_no_content(request);
}

int e2b_secret_use(struct request *request, const char *name, const char *host,
                   struct id *credential_id, struct error *err)
{
    AUTO_ROWS struct e2b_secret_row *row = NULL;

    if (load(request, name, &row, err) < 0)
        return request->refusal == NOT_FOUND
                   ? refuse_field(request, err, "rules", "there is no secret %s", name)
                   : failed(err);
    *credential_id = id_copy(row->id);
    return row->is_from_e2b ? credential_add_host(request, credential_id->text, host, err) : 0;
}
