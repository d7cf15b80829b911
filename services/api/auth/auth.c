#include "services/api/auth/auth.h"

#include <string.h>

#include "common/security/build_token.h"
#include "db/api_keys.h"
#include "db/orgs.h"
#include "db/sessions.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/service/settings.h"
#include "services/api/auth/builder_token.h"
#include "services/api/e2b/identity.h"
#include "services/api/e2b/signature.h"

#define MIN_OPERATOR_KEY_LENGTH 32
#define TOKEN_DIGITS 64
#define NO_TOKEN "the header Authorization: Bearer is missing"

int auth_install_operator_key(struct error *err)
{
    const char *key = setting_text(SETTING_OPERATOR_KEY);

    if (!key)
        return 0;
    if (strlen(key) < MIN_OPERATOR_KEY_LENGTH)
        return fail(err, EINVAL, "--operator-key must have at least %d characters",
                    MIN_OPERATOR_KEY_LENGTH);
    TRY(db_org_insert_default(id_new("org_").text, err));
    return db_api_key_set_operator(digest_of_text(key).text, err);
}

static const char *bearer_token(const struct request *request)
{
    static const char scheme[] = "Bearer ";
    const char *header = http_header(request->http, "authorization");

    return header && strncasecmp(header, scheme, strlen(scheme)) == 0 ? header + strlen(scheme)
                                                                      : NULL;
}

static int check_key(struct request *request, const char *key, struct error *err)
{
    struct digest hash = digest_of_text(key);
    AUTO_ROWS struct api_key_owner_row *owner = NULL;

    TRY(db_api_key_authenticate(hash.text, &owner, err));
    if (!owner)
        return refuse(request, err, UNAUTHORIZED, "the API key is not valid");
    request->org_id = id_copy(owner->org_id);
    request->key_hash = hash;
    request->is_operator = owner->is_operator;
    request->key_rate = owner->requests_per_second;
    return 0;
}

char *auth_token_subprotocol(const struct request *request)
{
    AUTO_FREE char *offered = xstrdup(http_header(request->http, "sec-websocket-protocol"));

    for (char *rest = offered, *name; (name = strsep(&rest, ", "));)
        if (strstr(name, ATTACH_TOKEN_PREFIX))
            return xstrdup(name);
    return NULL;
}

int auth_check_attach_token(struct request *request, const char *token, struct error *err)
{
    const char *digits = text_after(token, ATTACH_TOKEN_PREFIX);
    AUTO_ROWS struct session_owner_row *session = NULL;

    if (!digits)
        return refuse(request, err, UNAUTHORIZED,
                      "this route takes the session's attach token, not an API key");
    if (!text_made_of(digits, HEX_DIGITS, TOKEN_DIGITS) || strlen(digits) != TOKEN_DIGITS)
        return refuse_field(request, err, "Authorization",
                            "an attach token is " ATTACH_TOKEN_PREFIX " and 64 hex digits");
    TRY(db_session_authenticate(digest_of_text(token).text, &session, err));
    if (!session)
        return refuse(request, err, UNAUTHORIZED, "the attach token is not valid, or has expired");
    if (!text_equal(session->id, request_parameter(request, "session_id")))
        return refuse(request, err, FORBIDDEN, "the attach token is for another session");
    FORMAT(request->key_hash.text, "%s", session->key_hash ?: "");
    request->org_id = id_copy(session->org_id);
    return 0;
}

/* Finds an attach token in the subprotocol or the Authorization header, and checks it. */
static int check_attaching(struct request *request, enum access access, struct error *err)
{
    AUTO_FREE char *subprotocol = auth_token_subprotocol(request);
    const char *token =
        subprotocol ? strstr(subprotocol, ATTACH_TOKEN_PREFIX) : bearer_token(request);

    for (const char *const *name = TEXTS("token", "access_token", "data_plane_token"); *name;
         name++)
        if (json_object_get(request->http->query, *name))
            return refuse_field(request, err, *name,
                                "a token belongs in a header, which is not logged");
    if (token)
        return auth_check_attach_token(request, token, err);
    return access == ATTACHING ? 0 : refuse(request, err, UNAUTHORIZED, NO_TOKEN);
}

/* Returns the request's API key or sign-in token, or NULL if it has none. */
static const char *find_key(const struct request *request)
{
    const char *e2b_key = http_header(request->http, "x-api-key");

    if (!e2b_key)
        return bearer_token(request);
    /* Some of E2B's clients accept only a key with this prefix, so users may add it. */
    return text_after(e2b_key, "e2b_") ?: e2b_key;
}

int auth_check(struct request *request, enum access access, struct error *err)
{
    const char *key = find_key(request);

    if (access == ANYONE)
        return 0;
    if (access == E2B_ACCESS)
        return e2b_check_access_token(request, err);
    if (access == E2B_SIGNED)
        return e2b_check_signature(request, err);
    if (access == ATTACHED || access == ATTACHING)
        return check_attaching(request, access, err);
    if (!key)
        return refuse(request, err, UNAUTHORIZED, NO_TOKEN);
    if (access == BUILDER || text_after(key, ATTEMPT_PREFIX))
        return builder_token_check(request, key, err);
    TRY(check_key(request, key, err));
    if (access == OPERATOR && !request->is_operator)
        return refuse(request, err, FORBIDDEN, "this route takes an operator's key");
    return 0;
}
