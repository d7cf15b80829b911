#include "services/api/templates/build_contexts.h"

#include "common/security/build_token.h"
#include "common/security/ticket.h"
#include "db/expressions.h"
#include "services/api/guest/transfer.h"
#include "services/api/limits/quota.h"

#define HASH_DIGITS 64
#define MAX_CONTEXT_MIB 16384

static int open_link(struct link *link, struct request *request, const char *upload_id,
                     int64_t parts, struct error *err)
{
    struct context_ticket ticket = {upload_id, parts, wall_us() + TICKET_LIFETIME_US};
    struct digest signature = context_ticket_signature(&ticket);
    AUTO_RESULT PGresult *store = NULL;
    int found;

    TRY(found = untyped_query(NULL, &store, err,
                              "SELECT data_address FROM stores WHERE " STORE_IS_ALIVE
                              " ORDER BY seen_at DESC LIMIT 1"));
    if (!found)
        return refuse(request, err, SERVICE_UNAVAILABLE, "no node's snapshot service is alive");
    ticket.signature = signature.text;
    return link_open_store(link, request, untyped_text(store, 0, "data_address"),
                           MESSAGE_OF(context_ticket, &ticket), err);
}

int context_find(struct request *request, const char *hash, PGresult **row, struct error *err)
{
    if (!text_made_of(hash, HEX_DIGITS, HASH_DIGITS))
        return 0;
    return untyped_query(
        NULL, row, err,
        "SELECT json_build_object('hash', hash, 'size_bytes', size_bytes,"
        "  'expires_at', expires_at) item"
        " FROM build_contexts WHERE org_id = $1 AND hash = $2 AND expires_at > now()",
        request->org_id.text, hash);
}

int context_open(struct link *link, struct request *request, const char *hash, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    int found = untyped_query(NULL, &row, err,
                              "SELECT * FROM build_contexts WHERE org_id = $1 AND hash = $2",
                              request->org_id.text, hash);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "the context %s has expired", hash);
    return open_link(link, request, untyped_text(row, 0, "upload_id"),
                     untyped_integer(row, 0, "parts"), err);
}

int context_get(struct request *request, struct error *err)
{
    const char *hash = request_parameter(request, "hash");
    AUTO_RESULT PGresult *row = NULL;
    int found = context_find(request, hash, &row, err);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no context %s", hash);
    return reply_json(request, 200, untyped_json(row, 0, "item"));
}

/* Returns the size of the body. */
static int64_t relay_body(struct request *request, struct link *link, struct error *err)
{
    AUTO_BUFFER struct buffer data = {0};
    int64_t size = 0;
    int more;

    while ((more = http_read(request->http, &data, err)) > 0) {
        if ((size += (int64_t)data.length) > MIB(MAX_CONTEXT_MIB))
            return refuse(request, err, BODY_TOO_LARGE, "a context may have at most %d MiB",
                          MAX_CONTEXT_MIB);
        TRY(transfer_add(link, buffer_bytes(&data), err));
        buffer_consume(&data, data.length);
    }
    TRY(more);
    TRY(link_ask(link, MESSAGE(done), TYPE(done), err));
    return size ?: refuse_field(request, err, "body", "must be an archive, and is empty");
}

int context_put(struct request *request, struct error *err)
{
    const char *hash = request_parameter(request, "hash");
    struct id upload_id = id_new("ctx_");
    AUTO_LINK struct link link = {0};

    if (!text_made_of(hash, HEX_DIGITS, HASH_DIGITS))
        return refuse_field(request, err, "hash", "must be up to %d hex digits", HASH_DIGITS);
    TRY(quota_check(request, QUOTA_CONTEXTS, request->org_id.text, hash, err));
    TRY(quota_check(request, QUOTA_CONTEXT_GIB, request->org_id.text, hash, err));
    TRY(open_link(&link, request, upload_id.text, 0, err));

    int64_t size = relay_body(request, &link, err);
    if (size < 0)
        return failed(err);
    TRY(untyped_query(
        NULL, NULL, err,
        "INSERT INTO build_contexts VALUES ($1, $2, $3, $4, $5, now() + $6 * interval '1 hour')"
        " ON CONFLICT (org_id, hash) DO UPDATE SET upload_id = $3, parts = $4,"
        "  size_bytes = $5, expires_at = excluded.expires_at",
        request->org_id.text, hash, upload_id.text,
        DECIMAL(((const struct done *)link.frame)->count), DECIMAL(size),
        DECIMAL(CONTEXT_LIFETIME_HOURS)));
    return context_get(request, err);
}
