#include "services/api/admin/orgs.h"

#include "db/api_keys.h"
#include "db/orgs.h"
#include "lib/digest.h"
#include "lib/service/settings.h"
#include "services/api/http/input.h"
#include "services/api/http/paging.h"
#include "services/api/limits/quota.h"

#define MAX_NAME_LENGTH 128

static const struct {
    const char *field, *column;
    int64_t minimum, maximum;
} limits[] = {
    {"sandboxes", "max_sandboxes", 0, INT32_MAX},
    {"vcpu", "max_vcpu", 0, INT32_MAX},
    {"memory_mib", "max_memory_mib", 0, INT32_MAX},
    {"stored_gib", "max_stored_gib", 0, INT32_MAX},
    {"requests_per_second", "requests_per_second", 1, 1000000},
};

/* Adds each limit that is given to `columns`, under its column's name. A null removes a limit. */
static int read_limits(const struct input *body, json_t *columns, struct error *err)
{
    struct input given;

    TRY(input_object(body, "limits", &given, err));
    for (size_t i = 0; i < COUNT(limits); i++) {
        TRY(input_integer(&given, limits[i].field, FIELD_OPTIONAL, limits[i].minimum,
                          limits[i].maximum, &(int64_t){0}, err));
        json_object_set(columns, limits[i].column, json_object_get(given.object, limits[i].field));
    }
    if (json_object_size(columns) < json_object_size(given.object))
        return input_refuse(
            body, "limits", err,
            "may have sandboxes, vcpu, memory_mib, stored_gib and requests_per_second");
    return 0;
}

int org_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    json_auto_t *columns = json_object();
    json_t *view = NULL;
    const char *name;

    TRY(input_text(&body, "name", FIELD_REQUIRED, MAX_NAME_LENGTH, &name, err));
    TRY(read_limits(&body, columns, err));
    TRY(db_org_insert(id_new("org_").text, name, columns, &view, err));
    if (!view)
        return refuse(request, err, CONFLICT, "there is an organization named '%s' already", name);
    return reply_json(request, 201, view);
}

int org_update(struct request *request, struct error *err)
{
    const char *org = request_parameter(request, "org");
    struct input body = input_of_body(request);
    json_auto_t *columns = json_object();
    json_t *view = NULL;

    TRY(read_limits(&body, columns, err));
    TRY(db_org_set_limits(org, columns, &view, err));
    if (!view)
        return refuse(request, err, NOT_FOUND, "there is no organization '%s'", org);
    return reply_json(request, 200, view);
}

int orgs_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_org_list(page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

int api_keys_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_api_key_list(page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

int api_key_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    struct id id = id_new("key_");
    struct token secret = token_new();
    struct digest hash = digest_of_text(secret.text);
    struct new_api_key key = {.id = id.text, .secret_hash = hash.text, .org = request->org_id.text};
    json_t *view = NULL;

    TRY(input_text(&body, "name", FIELD_REQUIRED, MAX_NAME_LENGTH, &key.name, err));
    TRY(input_text(&body, "org", FIELD_OPTIONAL, MAX_NAME_LENGTH, &key.org, err));
    TRY(input_boolean(&body, "operator", &key.is_operator, err));
    TRY(quota_check(request, QUOTA_KEYS, key.org, NULL, err));
    TRY(db_api_key_insert(&key, &view, err));
    if (!view)
        return input_refuse(&body, "org", err, "there is no organization '%s'", key.org);
    return reply_json(request, 201, json_pack("{s:o,s:s}", "api_key", view, "secret", secret.text));
}

int api_key_delete(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "api_key_id");
    struct digest setting_hash = digest_of_text(setting_text(SETTING_OPERATOR_KEY) ?: "");
    bool is_from_settings, deleted;

    TRY(db_api_key_has_secret(id, setting_hash.text, &is_from_settings, err));
    if (is_from_settings)
        return refuse(request, err, CONFLICT,
                      "that key is --operator-key, which is installed again at every start; "
                      "replace secrets/operator-key instead");
    TRY(db_api_key_delete(id, &deleted, err));
    if (!deleted)
        return refuse(request, err, NOT_FOUND, "there is no API key %s", id);
    return reply_no_content(request);
}
