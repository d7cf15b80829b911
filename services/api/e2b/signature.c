#include "services/api/e2b/signature.h"

#include <openssl/sha.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/digest.h"
#include "services/api/e2b/identity.h"
#include "services/api/limits/rate_limit.h"

/* A URL under E2B_SANDBOX_URL names no sandbox, so the newest sandboxes' tokens are tried. */
#define MAX_TOKENS_TRIED 1000
#define MAX_SEARCHES_PER_SECOND 100
#define TOKENS_PER_YIELD 50
#define MAX_URL_LENGTH KIB(8)

static bool is_signed_with(const struct http *http, const char *token)
{
    const char *expiration = json_get_text(http->query, "signature_expiration");
    AUTO_FREE char *claim = xasprintf("%s:%s:%s:%s%s%s", json_get_text(http->query, "path") ?: "",
                                      text_equal(http->method, "POST") ? "write" : "read",
                                      json_get_text(http->query, "username") ?: "", token,
                                      expiration ? ":" : "", expiration ?: "");
    AUTO_BUFFER struct buffer signature = {0};
    uint8_t hash[SHA256_DIGEST_LENGTH];

    SHA256((const uint8_t *)claim, strlen(claim), hash);
    buffer_printf(&signature, "v1_");
    base64_encode(&signature, (struct bytes){hash, sizeof(hash)});
    signature.data[strcspn(signature.data, "=")] = '\0';
    return secrets_match(signature.data, json_get_text(http->query, "signature"));
}

static int find_signer(struct request *request, struct error *err)
{
    AUTO_ROWS struct token_holder_row *holders = NULL;
    struct e2b_address address;

    if (e2b_address_read(request->http, &address)) {
        TRY(db_e2b_token_holder_list(address.sandbox_id.text, &holders, err));
    } else {
        TRY(rate_limit_by_name(request, "signatures", MAX_SEARCHES_PER_SECOND, err));
        TRY(db_e2b_token_holder_list_newest(MAX_TOKENS_TRIED, &holders, err));
    }
    for (size_t row = 0; row < db_row_count(holders); row++) {
        struct e2b_token token =
            e2b_token_of(E2B_ACCESS_TOKEN, holders[row].sandbox_id, holders[row].key_hash);

        if (row % TOKENS_PER_YIELD == TOKENS_PER_YIELD - 1 && fiber_sleep(0) < 0)
            return fail(err, ECANCELED, "the client disconnected");
        if (!is_signed_with(request->http, token.text))
            continue;
        e2b_act_as_holder(request, &holders[row]);
        return 0;
    }
    return refuse(request, err, UNAUTHORIZED, "invalid signature");
}

int e2b_check_signature(struct request *request, struct error *err)
{
    const json_t *query = request->http->query;
    const char *expiration = json_get_text(query, "signature_expiration");

    if (!json_get_text(query, "signature"))
        return e2b_check_access_token(request, err);
    if (strlen(request->http->target) > MAX_URL_LENGTH)
        return refuse_field(request, err, "path", "a signed URL must be at most %ld bytes",
                            MAX_URL_LENGTH);
    TRY(find_signer(request, err));
    if (expiration && !text_to_integer(expiration, wall_us() / 1000000, INT64_MAX, &(int64_t){0}))
        return refuse(request, err, UNAUTHORIZED, "signature is already expired");
    return 0;
}
