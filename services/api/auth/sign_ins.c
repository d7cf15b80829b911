#include "services/api/auth/sign_ins.h"

#include "db/sign_ins.h"
#include "lib/digest.h"
#include "services/api/http/input.h"
#include "services/api/limits/quota.h"

/* Adds the secret to `view`, which it takes, and replies. */
static int reply_with_secret(struct request *request, unsigned status, json_t *view,
                             const char *name, const struct token *secret)
{
    json_object_set_new(view, name, json_string(secret->text));
    http_set_header(request->http, "Cache-Control", "no-store");
    return reply_json(request, status, view);
}

int sign_in_create(struct request *request, struct error *err)
{
    struct token code = token_new();
    json_t *view = NULL;

    TRY(quota_check(request, QUOTA_SIGN_INS, request->key_hash.text, NULL, err));
    TRY(db_sign_in_insert(digest_of_text(code.text).text, request->key_hash.text, &view, err));
    /* If a sign-in's token could begin another sign-in, it would never expire. */
    if (!view)
        return refuse(request, err, FORBIDDEN, "only an API key itself can begin a sign-in");
    return reply_with_secret(request, 201, view, "code", &code);
}

int sign_in_redeem(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    struct token token = token_new();
    json_t *view = NULL;
    const char *code;

    TRY(input_text(&body, "code", FIELD_REQUIRED, sizeof(token.text) - 1, &code, err));
    TRY(db_sign_in_redeem(digest_of_text(code).text, digest_of_text(token.text).text, &view, err));
    if (!view)
        return refuse(request, err, UNAUTHORIZED,
                      "this link has been used or has expired; berth open makes another");
    return reply_with_secret(request, 200, view, "token", &token);
}

int sign_in_end(struct request *request, struct error *err)
{
    bool deleted;

    TRY(db_sign_in_delete(request->key_hash.text, &deleted, err));
    if (!deleted)
        return refuse(request, err, NOT_FOUND, "this is an API key, not a sign-in");
    return reply_no_content(request);
}
