#include "services/api/network/credentials.h"

#include <string.h>

#include "common/network/policy.h"
#include "common/security/credential_cipher.h"
#include "db/credentials.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "services/api/http/input.h"
#include "services/api/http/paging.h"
#include "services/api/limits/quota.h"
#include "services/api/network/credential_uses.h"

#define MAX_HOST_LENGTH 1024
#define MAX_HOSTS 64
/* Gateways redact the value from responses, and a shorter one would match unrelated text. */
#define MIN_VALUE_LENGTH 4
#define MAX_VALUE_LENGTH 8192

static void contents_done(struct credential_contents *contents)
{
    free(contents->sealed);
    json_decref(contents->hosts);
    json_decref(contents->header);
}

/* Replaces the hosts in `contents` only if the request has the field. */
static int read_hosts(const struct input *body, struct credential_contents *contents,
                      struct error *err)
{
    struct input hosts;

    TRY(input_items(body, "hosts", MAX_HOSTS, &hosts, err));
    if (hosts.object) {
        json_decref(contents->hosts);
        contents->hosts = json_array();
    }
    for (int i = 0; i < input_count(&hosts); i++) {
        struct domain_pattern host;
        const char *text;
        int port;

        TRY(input_text(&hosts, DECIMAL(i), FIELD_REQUIRED, MAX_HOST_LENGTH, &text, err));
        if (!domain_pattern_parse_with_port(text, &host, &port))
            return input_refuse(
                &hosts, DECIMAL(i), err,
                "must be a name such as api.example.com or *.example.com, with an optional :PORT");

        AUTO_FREE char *name = domain_pattern_format(&host);
        json_array_append_new(contents->hosts,
                              port ? json_sprintf("%s:%d", name, port) : json_string(name));
    }
    return 0;
}

static int read_header(const struct input *body, struct credential_contents *contents,
                       struct error *err)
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
    contents->header = TAKE(header);
    return 0;
}

/* Reads and encrypts one version of a credential. One from E2B's API may have no hosts. */
static int read_contents(const struct input *body, const char *id, int64_t version,
                         bool is_from_e2b, struct credential_contents *contents, struct error *err)
{
    AUTO_BUFFER struct buffer sealed = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_LIST struct list hosts = {0};
    const char *value;

    TRY(input_text(body, "value", FIELD_REQUIRED, MAX_VALUE_LENGTH, &value, err));
    if (strlen(value) < MIN_VALUE_LENGTH || !is_header_text(value) || *value == ' ' ||
        value[strlen(value) - 1] == ' ')
        return input_refuse(body, "value", err,
                            "must be %d bytes or more, on one line, with no space at either end",
                            MIN_VALUE_LENGTH);
    TRY(read_hosts(body, contents, err));
    if (json_array_size(contents->hosts) == 0 && !is_from_e2b)
        return input_refuse(body, "hosts", err, "must list the hosts that may receive the value");
    TRY(read_header(body, contents, err));
    for (size_t i = 0; i < json_array_size(contents->hosts); i++)
        list_add(&hosts, json_string_value(json_array_get(contents->hosts, i)));
    credential_encrypt(
        (struct cipher_scope){SETTING_CREDENTIAL_KEY, body->request->org_id.text, id},
        &(struct credential){version, value, list_array(&hosts)}, &sealed);
    base64_encode(&text, buffer_bytes(&sealed));
    contents->sealed = buffer_take_text(&text);
    return 0;
}

static int reply_id(struct request *request, unsigned status, const char *id)
{
    return reply_json(request, status, json_pack("{s:s}", "credential_reference_id", id));
}

int credential_add(const struct input *body, const json_t *e2b, struct id *new_id,
                   struct error *err)
{
    struct request *request = body->request;
    const char *key = http_header(request->http, "idempotency-key"), *provider = "berth", *name;
    AUTO(contents_done) struct credential_contents contents = {0};
    struct id id = id_new("");

    TRY(input_text(body, "provider", FIELD_OPTIONAL, MAX_CREDENTIAL_NAME_LENGTH, &provider, err));
    if (!text_equal(provider, "berth"))
        return input_refuse(body, "provider", err, "must be berth, which stores the value itself");
    TRY(input_check_known(body,
                          TEXTS("provider", "request_id", "name", "value", "hosts", "header_name",
                                "prefix", "basic_user"),
                          err));
    TRY(input_text(body, "request_id", FIELD_OPTIONAL, MAX_CREDENTIAL_NAME_LENGTH, &key, err));
    TRY(input_text(body, "name", FIELD_REQUIRED, MAX_CREDENTIAL_NAME_LENGTH, &name, err));
    if (!text_made_of(name, LETTERS DIGITS "_-.", MAX_CREDENTIAL_NAME_LENGTH))
        return input_refuse(body, "name", err, "must be letters, digits, _, - and .");
    TRY(read_contents(body, id.text, 1, e2b != NULL, &contents, err));
    TRY(quota_check(request, QUOTA_CREDENTIALS, request->org_id.text, name, err));

    struct digest key_hash = digest_of_text(key ?: id.text);
    struct new_credential credential = {
        .id = id.text,
        .org_id = request->org_id.text,
        .name = name,
        .request_key = key_hash.text,
        .contents = &contents,
        .e2b = e2b,
    };
    TRY(db_credential_insert(&credential, new_id, err));
    if (!*new_id->text)
        return refuse(request, err, CONFLICT, "there is a credential named %s already", name);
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
    AUTO_ROWS struct page_row *rows = NULL;

    TRY(page_read(request, &page, err));
    TRY(db_credential_list(request->org_id.text, page_range(&page), &rows, err));
    return page_reply_rows(&page, rows, err);
}

int credential_find(struct request *request, const char *name, json_t **view, struct error *err)
{
    *view = NULL;
    if (text_is_ascii(name))
        TRY(db_credential_view(request->org_id.text, name, view, err));
    return *view ? 0 : refuse(request, err, NOT_FOUND, "there is no secret named %s", name);
}

/* Begins a transaction, and locks one of the caller's credentials in it. */
static int begin_and_lock(struct request *request, const char *id, struct db **transaction,
                          struct credential_row **row, struct error *err)
{
    TRY(db_begin(transaction, err));
    TRY(db_credential_lock(*transaction, request->org_id.text, id, row, err));
    return *row ? 0 : refuse(request, err, NOT_FOUND, "there is no credential %s", id);
}

/* Commits the next version of a locked credential, and sends it to the gateways that use it. */
static int commit_next_version(struct db **transaction, const struct credential_row *row,
                               const struct input *body, struct error *err)
{
    AUTO(contents_done) struct credential_contents contents = {.hosts = json_incref(row->hosts)};

    TRY(read_contents(body, row->id, row->version + 1, row->is_from_e2b, &contents, err));
    TRY(db_credential_update(*transaction, row->id, &contents, err));
    TRY(db_commit(transaction, err));
    return credential_publish_to_gateways(row->id, err);
}

int credential_replace(const struct input *body, const char *id, struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_ROWS struct credential_row *row = NULL;

    TRY(input_check_known(body, TEXTS("value", "hosts", "header_name", "prefix", "basic_user"),
                          err));
    TRY(begin_and_lock(body->request, id, &transaction, &row, err));
    return commit_next_version(&transaction, row, body, err);
}

int credential_add_host(struct request *request, const char *id, const char *host,
                        struct error *err)
{
    AUTO_RECORD const struct credential *credential = NULL;
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_ROWS struct credential_row *row = NULL;

    TRY(begin_and_lock(request, id, &transaction, &row, err));
    TRY(credential_decrypt_stored(request->org_id.text, row->id, row->sealed, &credential, err));
    if (text_is_one_of(host, credential->hosts))
        return 0;

    json_auto_t *body =
        json_pack("{s:s,s:o}", "value", credential->value, "hosts", json_copy(row->hosts));
    json_array_append_new(json_object_get(body, "hosts"), json_string(host));
    return commit_next_version(&transaction, row, &(struct input){request, body}, err);
}

int credential_remove(struct request *request, const char *id, struct error *err)
{
    AUTO_ROLLBACK struct db *transaction = NULL;
    AUTO_ROWS struct credential_row *row = NULL;
    AUTO_ROWS struct credential_use_row *use = NULL;

    TRY(begin_and_lock(request, id, &transaction, &row, err));
    TRY(db_credential_find_use(transaction, id, &use, err));
    if (use)
        return refuse(request, err, FAILED_PRECONDITION, "the network policy of %s uses %s",
                      use->sandbox_id, row->name);
    TRY(db_credential_delete(transaction, id, err));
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
    return reply_no_content(request);
}
