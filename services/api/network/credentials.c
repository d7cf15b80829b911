#include "services/api/network/credentials.h"

#include <string.h>

#include "common/network/policy.h"
#include "common/security/credential_cipher.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "services/api/http/input.h"
#include "services/api/http/paging.h"
#include "services/api/limits/quota.h"
#include "services/api/network/credential_uses.h"

#define MAX_HOST_LENGTH 1024
#define MAX_HOSTS 64
/* A shorter one would be found in, and blanked out of, replies that have nothing to do with it. */
#define MIN_VALUE_LENGTH 4
#define MAX_VALUE_LENGTH 8192

#define CREDENTIAL_ITEM \
    "header || jsonb_build_object('credential_reference_id', id, 'provider', 'berth'," \
    " 'name', name, 'hosts', hosts, 'created_at', created_at, 'updated_at', updated_at) item"

/* What a request says of a credential, as it is stored. */
struct columns {
    json_t *hosts;
    bool may_lack_hosts;
    char *hosts_text, *header, *sealed;
};

static void columns_done(struct columns *columns)
{
    json_decref(columns->hosts);
    free(columns->hosts_text);
    free(columns->header);
    free(columns->sealed);
}

static int refuse_strangers(const struct input *body, const char *const *known, struct error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach (body->object, name, value)
        if (!text_is_one_of(name, known))
            return input_refuse(body, name, err, "is not a field of this request");
    return 0;
}

/* Keeps the hosts that `columns` has if the request gives none. */
static int read_hosts(const struct input *body, struct columns *columns, struct error *err)
{
    struct input hosts;
    int count;

    TRY(count = input_array(body, "hosts", MAX_HOSTS, &hosts, err));
    if (hosts.object) {
        json_decref(columns->hosts);
        columns->hosts = json_array();
    }
    for (int i = 0; i < count; i++) {
        struct domain host;
        const char *text;
        int port;

        TRY(input_text(&hosts, DECIMAL(i), MUST, MAX_HOST_LENGTH, &text, err));
        if (!domain_parse_with_port(text, &host, &port))
            return input_refuse(&hosts, DECIMAL(i), err,
                                "must be an exact name such as api.example.com, or NAME:PORT");
        json_array_append_new(columns->hosts, port ? json_sprintf("%s:%d", host.text, port)
                                                   : json_string(host.text));
    }
    if (json_array_size(columns->hosts) == 0 && !columns->may_lack_hosts)
        return input_refuse(body, "hosts", err, "must list the hosts that may receive the value");
    columns->hosts_text = json_serialize(columns->hosts) ?: xstrdup("[]");
    return 0;
}

static int read_header(const struct input *body, struct columns *columns, struct error *err)
{
    json_auto_t *header =
        json_pack("{s:O*,s:O*,s:O*}", "header_name", input_get(body, "header_name"), "prefix",
                  input_get(body, "prefix"), "basic_user", input_get(body, "basic_user"));
    struct policy_path fault;
    struct header_binding binding;
    struct error reason;

    if (json_object_size(header) == 0)
        return 0;
    if (!input_get(body, "header_name"))
        json_object_set_new(header, "header_name", json_string("Authorization"));
    if (header_binding_parse(header, &binding, &fault, &reason) < 0)
        return input_refuse(body, fault.field, err, "%s", reason.message);
    columns->header = json_serialize(header);
    return 0;
}

static int read_columns(const struct input *body, const char *id, int64_t version,
                        struct columns *columns, struct error *err)
{
    AUTO_BUFFER struct buffer sealed = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_LIST struct list hosts = {0};
    const char *value;

    TRY(input_text(body, "value", MUST, MAX_VALUE_LENGTH, &value, err));
    if (strlen(value) < MIN_VALUE_LENGTH || !is_header_text(value) || *value == ' ' ||
        value[strlen(value) - 1] == ' ')
        return input_refuse(body, "value", err,
                            "must be %d bytes or more, on one line, with no space at either end",
                            MIN_VALUE_LENGTH);
    TRY(read_hosts(body, columns, err));
    TRY(read_header(body, columns, err));
    for (size_t i = 0; i < json_array_size(columns->hosts); i++)
        list_add(&hosts, json_string_value(json_array_get(columns->hosts, i)));
    credential_encrypt(
        (struct cipher_scope){SETTING_CREDENTIAL_KEY, body->request->org_id.text, id},
        &(struct credential){version, value, list_array(&hosts)}, &sealed);
    base64_encode(&text, buffer_bytes(&sealed));
    columns->sealed = buffer_take_text(&text);
    return 0;
}

static int reply_id(struct request *request, unsigned status, const char *id)
{
    return reply_json(request, status, json_pack("{s:s}", "credential_reference_id", id));
}

int credential_add(const struct input *body, const json_t *e2b, struct id *made_id,
                   struct error *err)
{
    struct request *request = body->request;
    const char *key = http_header(request->http, "idempotency-key"), *provider = "berth", *name;
    AUTO(columns_done) struct columns columns = {.may_lack_hosts = e2b};
    AUTO_FREE char *e2b_text = json_serialize(e2b);
    AUTO_RESULT PGresult *row = NULL;
    struct id id = id_new("");
    int made;

    TRY(input_text(body, "provider", MAY, MAX_CREDENTIAL_NAME_LENGTH, &provider, err));
    if (!text_equal(provider, "berth"))
        return input_refuse(body, "provider", err, "must be berth, which stores the value itself");
    TRY(refuse_strangers(body,
                         TEXTS("provider", "request_id", "name", "value", "hosts", "header_name",
                               "prefix", "basic_user"),
                         err));
    TRY(input_text(body, "request_id", MAY, MAX_CREDENTIAL_NAME_LENGTH, &key, err));
    TRY(input_text(body, "name", MUST, MAX_CREDENTIAL_NAME_LENGTH, &name, err));
    if (!text_made_of(name, LETTERS DIGITS "_-.", MAX_CREDENTIAL_NAME_LENGTH))
        return input_refuse(body, "name", err, "must be letters, digits, _, - and .");
    TRY(read_columns(body, id.text, 1, &columns, err));
    TRY(quota_check(request, QUOTA_CREDENTIALS, request->org_id.text, name, err));

    struct digest key_hash = digest_of_text(key ?: id.text);
    TRY(made = untyped_query(
            NULL, &row, err,
            "INSERT INTO credentials AS c"
            "  (id, org_id, name, sealed, hosts, header, request_key, e2b)"
            " VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (org_id, name)"
            " DO UPDATE SET name = $3 WHERE c.request_key = $7 RETURNING id",
            id.text, request->org_id.text, name, columns.sealed, columns.hosts_text,
            columns.header ?: "{\"header_name\":\"Authorization\",\"prefix\":\"Bearer \"}",
            key_hash.text, e2b_text));
    if (!made)
        return refuse(request, err, CONFLICT, "there is a credential named %s already", name);
    *made_id = id_copy(untyped_text(row, 0, "id"));
    return 0;
}

int credential_create(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    struct id id;

    TRY(credential_add(&body, NULL, &id, err));
    return reply_id(request, 201, id.text);
}

int credentials_list(struct request *request, struct error *err)
{
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(untyped_query(NULL, &rows, err,
                      "SELECT name AS key, " CREDENTIAL_ITEM
                      " FROM credentials WHERE org_id = $1 AND name > $2 ORDER BY name LIMIT $3",
                      request->org_id.text, page.after ?: "", DECIMAL(page.limit + 1)));
    return page_reply_rows(&page, rows, err);
}

int credential_find(struct request *request, const char *name, json_t **view, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    int found = 0;

    if (text_is_ascii(name))
        TRY(found = untyped_query(NULL, &row, err,
                                  "SELECT " CREDENTIAL_ITEM
                                  " FROM credentials WHERE org_id = $1 AND name = $2",
                                  request->org_id.text, name));
    if (!found)
        return refuse(request, err, NOT_FOUND, "there is no secret named %s", name);
    *view = untyped_json(row, 0, "item");
    return 0;
}

static int lock(struct request *request, const char *id, struct db **transaction, PGresult **row,
                struct error *err)
{
    int found;

    TRY(db_begin(transaction, err));
    TRY(found = untyped_query(*transaction, row, err,
                              "SELECT * FROM credentials WHERE id = $1 AND org_id = $2 FOR UPDATE",
                              id, request->org_id.text));
    return found ? 0 : refuse(request, err, NOT_FOUND, "there is no credential %s", id);
}

/* Commits the next version of a locked row, and tells the gateways that use it. */
static int rewrite(struct db **transaction, const PGresult *row, const struct input *body,
                   struct error *err)
{
    AUTO(columns_done) struct columns columns = {untyped_json(row, 0, "hosts"),
                                                 untyped_text(row, 0, "e2b")};
    const char *id = untyped_text(row, 0, "id");

    TRY(read_columns(body, id, untyped_integer(row, 0, "version") + 1, &columns, err));
    TRY(untyped_query(
        *transaction, NULL, err,
        "UPDATE credentials SET sealed = $2, hosts = $3, header = coalesce($4, header),"
        "  version = version + 1, updated_at = now() WHERE id = $1",
        id, columns.sealed, columns.hosts_text, columns.header));
    TRY(db_commit(transaction, err));
    return credential_tell_gateways(id, err);
}

int credential_replace(const struct input *body, const char *id, struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_RESULT PGresult *row = NULL;

    TRY(refuse_strangers(body, TEXTS("value", "hosts", "header_name", "prefix", "basic_user"),
                         err));
    TRY(lock(body->request, id, &transaction, &row, err));
    return rewrite(&transaction, row, body, err);
}

int credential_add_host(struct request *request, const char *id, const char *host,
                        struct error *err)
{
    AUTO_RECORD const struct credential *credential = NULL;
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_RESULT PGresult *row = NULL;

    TRY(lock(request, id, &transaction, &row, err));
    TRY(credential_open_stored(row, 0, &credential, err));
    if (text_is_one_of(host, credential->hosts))
        return 0;

    json_auto_t *body =
        json_pack("{s:s,s:o}", "value", credential->value, "hosts", untyped_json(row, 0, "hosts"));
    json_array_append_new(json_object_get(body, "hosts"), json_string(host));
    return rewrite(&transaction, row, &(struct input){request, body}, err);
}

int credential_remove(struct request *request, const char *id, struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_RESULT PGresult *row = NULL;
    AUTO_RESULT PGresult *use = NULL;
    int used;

    TRY(lock(request, id, &transaction, &row, err));
    TRY(used = credential_find_use(transaction, id, &use, err));
    if (used)
        return refuse(request, err, FAILED_PRECONDITION, "the network policy of %s uses %s",
                      untyped_text(use, 0, "sandbox_id"), untyped_text(row, 0, "name"));
    TRY(untyped_query(transaction, NULL, err, "DELETE FROM credentials WHERE id = $1", id));
    return db_commit(&transaction, err);
}

int credential_rotate(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "credential_reference_id");
    struct input body = input_of_body(request);

    TRY(credential_replace(&body, id, err));
    return reply_id(request, 200, id);
}

int credential_delete(struct request *request, struct error *err)
{
    TRY(credential_remove(request, request_parameter(request, "credential_reference_id"), err));
    return reply_nothing(request);
}
