#include "services/api/orgs.h"

#include "lib/digest.h"
#include "services/api/input.h"
#include "services/api/paging.h"

#define LONGEST_NAME 128
#define ORG_ITEM "json_build_object('id', id, 'name', name, 'created_at', created_at) item"
#define KEY_ITEM \
    "json_build_object('id', id, 'org_id', org_id, 'name', name, 'operator', operator, " \
    "'created_at', created_at) item"

int org_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ROWS PGresult *row = NULL;
    const char *name;
    int made;

    TRY(input_text(&body, "name", MUST, LONGEST_NAME, &name, err));
    TRY(made = db_query(NULL, &row, err,
                        "INSERT INTO orgs (id, name) VALUES ($1, $2) ON CONFLICT DO NOTHING "
                        "RETURNING " ORG_ITEM,
                        id_new("org_").text, name));
    if (!made)
        return refuse(request, err, CONFLICT, "there is an organization named '%s' already", name);
    return reply_json(request, 201, db_json(row, 0, "item"));
}

static int list_by_id(struct request *request, const char *sql, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_query(NULL, &rows, err, sql, page.after ?: "", DECIMAL(page.limit + 1)));
    return page_reply_rows(request, &page, rows);
}

int orgs_list(struct request *request, struct error *err)
{
    return list_by_id(request,
                      "SELECT id AS key, " ORG_ITEM " FROM orgs WHERE id > $1 ORDER BY id LIMIT $2",
                      err);
}

int api_keys_list(struct request *request, struct error *err)
{
    return list_by_id(
        request, "SELECT id AS key, " KEY_ITEM " FROM api_keys WHERE id > $1 ORDER BY id LIMIT $2",
        err);
}

int api_key_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_ROWS PGresult *row = NULL;
    const char *name, *org = request->org_id.text;
    struct token secret = token_new();
    bool is_operator = false;
    int made;

    TRY(input_text(&body, "name", MUST, LONGEST_NAME, &name, err));
    TRY(input_text(&body, "org", MAY, LONGEST_NAME, &org, err));
    TRY(input_boolean(&body, "operator", &is_operator, err));
    TRY(made = db_query(NULL, &row, err,
                        "INSERT INTO api_keys (id, org_id, name, secret_hash, operator)"
                        " SELECT $1, id, $3, $4, $5 FROM orgs WHERE $2 IN (id, name) ORDER BY id = "
                        "$2 DESC LIMIT 1"
                        " RETURNING " KEY_ITEM,
                        id_new("key_").text, org, name, digest_of_text(secret.text).text,
                        DECIMAL(is_operator)));
    if (!made)
        return input_refuse(&body, "org", err, "there is no organization '%s'", org);
    return reply_json(
        request, 201,
        json_pack("{s:o,s:s}", "api_key", db_json(row, 0, "item"), "secret", secret.text));
}

int api_key_delete(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "api_key_id");
    int deleted = db_query(NULL, NULL, err, "DELETE FROM api_keys WHERE id = $1", id);

    if (deleted <= 0)
        return deleted ?: refuse(request, err, NOT_FOUND, "there is no API key %s", id);
    return reply_text(request, 204, NULL, "");
}
