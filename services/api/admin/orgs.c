#include "services/api/admin/orgs.h"

#include "lib/digest.h"
#include "lib/service/settings.h"
#include "services/api/http/input.h"
#include "services/api/http/paging.h"
#include "services/api/limits/quota.h"

#define MAX_NAME_LENGTH 128
#define ORG_ITEM \
    "json_build_object('id', id, 'name', name, 'created_at', created_at," \
    " 'limits', json_build_object('sandboxes', max_sandboxes, 'vcpu', max_vcpu," \
    "  'memory_mib', max_memory_mib, 'stored_gib', max_stored_gib," \
    "  'requests_per_second', requests_per_second)," \
    " 'used', (SELECT to_json(used) FROM org_usage(orgs.id) used)) item"
#define KEY_ITEM \
    "json_build_object('id', id, 'org_id', org_id, 'name', name, 'operator', operator," \
    " 'org_name', (SELECT name FROM orgs WHERE id = org_id), 'created_at', created_at) item"
#define LIMIT_COLUMNS "max_sandboxes, max_vcpu, max_memory_mib, max_stored_gib, requests_per_second"

static const struct {
    const char *field, *column;
    int64_t least, most;
} limits[] = {
    {"sandboxes", "max_sandboxes", 0, INT32_MAX},
    {"vcpu", "max_vcpu", 0, INT32_MAX},
    {"memory_mib", "max_memory_mib", 0, INT32_MAX},
    {"stored_gib", "max_stored_gib", 0, INT32_MAX},
    {"requests_per_second", "requests_per_second", 1, 1000000},
};

/* `columns` gets a JSON object of those that are given. A null lifts a limit. */
static int read_limits(const struct input *body, char **columns, struct error *err)
{
    json_auto_t *object = json_object();
    struct input given;

    TRY(input_object(body, "limits", &given, err));
    for (size_t i = 0; i < COUNT(limits); i++) {
        TRY(input_integer(&given, limits[i].field, MAY, limits[i].least, limits[i].most,
                          &(int64_t){0}, err));
        json_object_set(object, limits[i].column, json_object_get(given.object, limits[i].field));
    }
    if (json_object_size(object) < json_object_size(given.object))
        return input_refuse(
            body, "limits", err,
            "may have sandboxes, vcpu, memory_mib, stored_gib and requests_per_second");
    *columns = json_serialize(object);
    return 0;
}

int org_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_RESULT PGresult *row = NULL;
    AUTO_FREE char *columns = NULL;
    const char *name;
    int made;

    TRY(input_text(&body, "name", MUST, MAX_NAME_LENGTH, &name, err));
    TRY(read_limits(&body, &columns, err));
    TRY(made = untyped_query(NULL, &row, err,
                             "INSERT INTO orgs (id, name, " LIMIT_COLUMNS
                             ") SELECT $1, $2, " LIMIT_COLUMNS
                             " FROM jsonb_populate_record(NULL::orgs, $3)"
                             " ON CONFLICT DO NOTHING RETURNING " ORG_ITEM,
                             id_new("org_").text, name, columns));
    if (!made)
        return refuse(request, err, CONFLICT, "there is an organization named '%s' already", name);
    return reply_json(request, 201, untyped_json(row, 0, "item"));
}

int org_update(struct request *request, struct error *err)
{
    const char *org = request_parameter(request, "org");
    struct input body = input_of_body(request);
    AUTO_RESULT PGresult *row = NULL;
    AUTO_FREE char *columns = NULL;
    int found;

    TRY(read_limits(&body, &columns, err));
    TRY(found = untyped_query(NULL, &row, err,
                              "UPDATE orgs SET (" LIMIT_COLUMNS ") ="
                              "  (SELECT " LIMIT_COLUMNS " FROM jsonb_populate_record(orgs, $2))"
                              " WHERE id = (SELECT id FROM orgs WHERE $1 IN (id, name)"
                              "  ORDER BY id = $1 DESC LIMIT 1) RETURNING " ORG_ITEM,
                              org, columns));
    if (!found)
        return refuse(request, err, NOT_FOUND, "there is no organization '%s'", org);
    return reply_json(request, 200, untyped_json(row, 0, "item"));
}

static int list_by_id(struct request *request, const char *sql, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(untyped_query(NULL, &rows, err, sql, page.after ?: "", DECIMAL(page.limit + 1)));
    return page_reply_rows(&page, rows, err);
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
    AUTO_RESULT PGresult *row = NULL;
    const char *name, *org = request->org_id.text;
    struct token secret = token_new();
    bool is_operator = false;
    int made;

    TRY(input_text(&body, "name", MUST, MAX_NAME_LENGTH, &name, err));
    TRY(input_text(&body, "org", MAY, MAX_NAME_LENGTH, &org, err));
    TRY(input_boolean(&body, "operator", &is_operator, err));
    TRY(quota_check(request, QUOTA_KEYS, org, NULL, err));
    TRY(made = untyped_query(
            NULL, &row, err,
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
        json_pack("{s:o,s:s}", "api_key", untyped_json(row, 0, "item"), "secret", secret.text));
}

int api_key_delete(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "api_key_id");
    int is_setting, deleted;

    TRY(is_setting = untyped_query(NULL, NULL, err,
                                   "SELECT FROM api_keys WHERE id = $1 AND secret_hash = $2", id,
                                   digest_of_text(setting_text(SETTING_OPERATOR_KEY) ?: "").text));
    if (is_setting)
        return refuse(request, err, CONFLICT,
                      "that key is --operator-key, and would come back; replace "
                      "secrets/operator-key instead");
    deleted = untyped_query(NULL, NULL, err, "DELETE FROM api_keys WHERE id = $1", id);
    if (deleted <= 0)
        return deleted ?: refuse(request, err, NOT_FOUND, "there is no API key %s", id);
    return reply_nothing(request);
}
