#include "services/api/templates/build_contexts.h"

#include "common/security/ticket.h"
#include "db/build_contexts.h"
#include "db/stores.h"
#include "services/api/guest/transfer.h"
#include "services/api/limits/quota.h"

#define HASH_DIGITS 64
#define MAX_CONTEXT_MIB 16384

/* Connects to a snapshot service. `parts` is the stored context's count, or 0 for an upload. */
static int open_store(struct agent_connection *connection, struct request *request,
                      const char *upload_id, int64_t parts, struct error *err)
{
    struct context_ticket ticket = {upload_id, parts, wall_us() + TICKET_LIFETIME_US};
    struct digest signature = context_ticket_signature(&ticket);
    AUTO_ROWS struct store_address_row *store = NULL;

    TRY(db_store_find_alive(&store, err));
    if (!store)
        return refuse(request, err, SERVICE_UNAVAILABLE, "no node's snapshot service is alive");
    ticket.signature = signature.text;
    return agent_connection_open_store(connection, request, store->data_address,
                                       MESSAGE_OF(context_ticket, &ticket), err);
}

static int find_view(struct request *request, const char *hash, json_t **view, struct error *err)
{
    if (!text_made_of(hash, HEX_DIGITS, HASH_DIGITS))
        return 0;
    return db_build_context_view(request->org_id.text, hash, view, err);
}

int context_exists(struct request *request, const char *hash, bool *exists, struct error *err)
{
    json_auto_t *view = NULL;

    TRY(find_view(request, hash, &view, err));
    *exists = view != NULL;
    return 0;
}

int context_open(struct agent_connection *connection, struct request *request, const char *hash,
                 struct error *err)
{
    AUTO_ROWS struct context_upload_row *upload = NULL;

    TRY(db_build_context_get_upload(request->org_id.text, hash, &upload, err));
    if (!upload)
        return refuse(request, err, NOT_FOUND, "the context %s has expired", hash);
    return open_store(connection, request, upload->upload_id, upload->parts, err);
}

int context_get(struct request *request, struct error *err)
{
    const char *hash = request_parameter(request, "hash");
    json_t *view = NULL;

    TRY(find_view(request, hash, &view, err));
    if (!view)
        return refuse(request, err, NOT_FOUND, "there is no context %s", hash);
    return reply_json(request, 200, view);
}

/* Sends the request's body to the snapshot service, and gives its size. */
static int relay_body(struct request *request, struct agent_connection *connection, int64_t *size,
                      struct error *err)
{
    AUTO_BUFFER struct buffer data = {0};

    *size = 0;
    for (bool ended = false; !ended;) {
        TRY(http_read_body(request->http, &data, &ended, err));
        *size += (int64_t)data.length;
        if (*size > MIB(MAX_CONTEXT_MIB))
            return refuse(request, err, BODY_TOO_LARGE, "a context may have at most %d MiB",
                          MAX_CONTEXT_MIB);
        TRY(transfer_write(connection, buffer_bytes(&data), err));
        buffer_consume(&data, data.length);
    }
    TRY(agent_connection_call(connection, MESSAGE(done), TYPE(done), err));
    if (*size == 0)
        return refuse_field(request, err, "body", "must be an archive, and is empty");
    return 0;
}

int context_put(struct request *request, struct error *err)
{
    const char *hash = request_parameter(request, "hash");
    struct id upload_id = id_new("ctx_");
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    if (!text_made_of(hash, HEX_DIGITS, HASH_DIGITS))
        return refuse_field(request, err, "hash", "must be up to %d hex digits", HASH_DIGITS);
    TRY(quota_check(request, QUOTA_CONTEXTS, request->org_id.text, hash, err));
    TRY(quota_check(request, QUOTA_CONTEXT_GIB, request->org_id.text, hash, err));
    TRY(open_store(&connection, request, upload_id.text, 0, err));

    int64_t size;
    TRY(relay_body(request, &connection, &size, err));
    struct new_build_context context = {
        .org_id = request->org_id.text,
        .hash = hash,
        .upload_id = upload_id.text,
        .parts = ((const struct done *)connection.frame)->count,
        .size_bytes = size,
    };
    TRY(db_build_context_upsert(&context, err));
    return context_get(request, err);
}
