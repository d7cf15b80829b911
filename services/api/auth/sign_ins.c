#include "services/api/auth/sign_ins.h"

#include "lib/digest.h"
#include "services/api/http/input.h"
#include "services/api/limits/quota.h"

#define CODE_LIFETIME "interval '2 minutes'"
#define TOKEN_LIFETIME "interval '12 hours'"

static int reply_with_secret(struct request *request, unsigned status, const PGresult *row,
                             const char *name, const struct token *secret)
{
    json_t *reply = untyped_json(row, 0, "item");

    json_object_set_new(reply, name, json_string(secret->text));
    http_set_header(request->http, "Cache-Control", "no-store");
    return reply_json(request, status, reply);
}

int sign_in_create(struct request *request, struct error *err)
{
    AUTO_RESULT PGresult *row = NULL;
    struct token code = token_new();
    int made;

    TRY(quota_check(request, QUOTA_SIGN_INS, request->key_hash.text, NULL, err));
    TRY(made = untyped_query(NULL, &row, err,
                             "WITH expired AS (DELETE FROM sign_ins WHERE expires_at < now())"
                             " INSERT INTO sign_ins (secret_hash, key_hash, expires_at)"
                             " SELECT $1, secret_hash, now() + " CODE_LIFETIME
                             " FROM api_keys WHERE secret_hash = $2"
                             " RETURNING json_build_object('expires_at', expires_at) item",
                             digest_of_text(code.text).text, request->key_hash.text));
    /* Or a token could renew itself for ever. */
    if (!made)
        return refuse(request, err, FORBIDDEN, "only an API key itself can begin a sign-in");
    return reply_with_secret(request, 201, row, "code", &code);
}

int sign_in_redeem(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_RESULT PGresult *row = NULL;
    struct token token = token_new();
    const char *code;
    int found;

    TRY(input_text(&body, "code", MUST, sizeof(token.text) - 1, &code, err));
    TRY(found = untyped_query(
            NULL, &row, err,
            "UPDATE sign_ins s"
            " SET secret_hash = $2, redeemed = true, expires_at = now() + " TOKEN_LIFETIME
            " FROM api_keys k JOIN orgs ON orgs.id = org_id"
            " WHERE s.secret_hash = $1 AND NOT redeemed AND expires_at > now()"
            "  AND k.secret_hash = key_hash"
            " RETURNING json_build_object('org_name', orgs.name, 'operator', operator,"
            "  'expires_at', expires_at) item",
            digest_of_text(code).text, digest_of_text(token.text).text));
    if (!found)
        return refuse(request, err, UNAUTHORIZED,
                      "this link has been used or has expired; berth open makes another");
    return reply_with_secret(request, 200, row, "token", &token);
}

int sign_in_end(struct request *request, struct error *err)
{
    int ended = untyped_query(NULL, NULL, err, "DELETE FROM sign_ins WHERE secret_hash = $1",
                              request->key_hash.text);

    if (ended <= 0)
        return ended ?: refuse(request, err, NOT_FOUND, "this is an API key, not a sign-in");
    return reply_nothing(request);
}
