#include "services/api/e2b/identity.h"

#include <string.h>
#include <strings.h>

#include "common/network/local_domain.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/service/settings.h"

static void set_sandbox(struct request *request, const char *sandbox_id)
{
    json_object_set_new(request->parameters, "sandbox_id", json_string(sandbox_id));
}

/* A native id is accepted too, so that E2B's clients can connect to any sandbox. */
int e2b_read_sandbox_id(struct request *request, struct id *sandbox_id, struct error *err)
{
    const char *given = request_parameter(request, "sandbox");

    *sandbox_id = id_is_valid(given, "sbx_") ? id_copy(given) : id_from_digits("sbx_", given);
    if (!*sandbox_id->text)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", given);
    set_sandbox(request, sandbox_id->text);
    return 0;
}

/* An access token starts with its sandbox's id, because some requests name it in no other way. */
struct e2b_token e2b_token_of(enum e2b_token_kind kind, const char *sandbox_id,
                              const char *key_hash)
{
    struct e2b_token token;
    char claim[192];

    FORMAT(claim, "e2b %s %s %s", kind == E2B_ACCESS_TOKEN ? "access" : "traffic", sandbox_id,
           key_hash);
    FORMAT(token.text, "%s%s", kind == E2B_ACCESS_TOKEN ? id_digits(sandbox_id).text : "",
           digest_sign(setting_required(SETTING_TICKET_KEY), claim).text);
    return token;
}

int e2b_grant_tokens(const struct request *request, const char *sandbox_id, struct error *err)
{
    return db_e2b_token_holder_insert(sandbox_id, request->key_hash.text, err);
}

void e2b_act_as_holder(struct request *request, const struct token_holder_row *holder)
{
    set_sandbox(request, holder->sandbox_id);
    request->org_id = id_copy(holder->org_id);
    FORMAT(request->key_hash.text, "%s", holder->key_hash);
}

int e2b_accept_token(struct request *request, enum e2b_token_kind kind, const char *sandbox_id,
                     const char *token, bool *accepted, struct error *err)
{
    AUTO_ROWS struct token_holder_row *holders = NULL;

    *accepted = false;
    if (!token || !*sandbox_id)
        return 0;
    TRY(db_e2b_token_holder_list(sandbox_id, &holders, err));
    for (size_t i = 0; i < db_row_count(holders); i++) {
        if (!secrets_match(token, e2b_token_of(kind, sandbox_id, holders[i].key_hash).text))
            continue;
        e2b_act_as_holder(request, &holders[i]);
        *accepted = true;
        break;
    }
    return 0;
}

int e2b_check_access_token(struct request *request, struct error *err)
{
    const char *token = http_header(request->http, "x-access-token");
    AUTO_FREE char *digits = xstrndup(token ?: "", UUID_DIGITS);
    struct id sandbox_id = id_from_digits("sbx_", digits);
    struct e2b_address address;
    bool accepted = false;

    if (!e2b_address_read(request->http, &address) ||
        text_equal(address.sandbox_id.text, sandbox_id.text))
        TRY(e2b_accept_token(request, E2B_ACCESS_TOKEN, sandbox_id.text, token, &accepted, err));
    if (accepted)
        return 0;
    return refuse(request, err, UNAUTHORIZED,
                  "X-Access-Token is missing, is not this sandbox's, or has been revoked");
}

char *e2b_basic_user(const struct http *http)
{
    const char *encoded = text_after(http_header(http, "authorization"), "Basic ");
    AUTO_BUFFER struct buffer pair = {0};

    if (!encoded || !base64_decode(&pair, encoded, strlen(encoded)) || pair.length == 0)
        return NULL;
    return xstrndup(pair.data, strcspn(pair.data, ":"));
}

static bool read_parts(const char *port, const char *e2b_id, struct e2b_address *address)
{
    address->sandbox_id = id_from_digits("sbx_", e2b_id);
    return *address->sandbox_id.text && text_to_integer(port, 1, UINT16_MAX, &address->port);
}

/* Parses PORT-ID, up to the first dot or colon. */
static bool read_label(const char *name, struct e2b_address *address)
{
    AUTO_FREE char *label = xstrndup(name ?: "", strcspn(name ?: "", ".:"));
    char *e2b_id = label;
    const char *port = strsep(&e2b_id, "-");

    return read_parts(port, e2b_id, address);
}

bool e2b_address_read(const struct http *http, struct e2b_address *address)
{
    AUTO_FREE char *user = e2b_basic_user(http);

    address->has_own_origin = read_label(http_header(http, "host"), address);
    return address->has_own_origin || read_label(user, address) ||
           read_parts(http_header(http, "e2b-sandbox-port"), http_header(http, "e2b-sandbox-id"),
                      address);
}

/*
 * A client that used api.NAME can resolve other names under NAME. If there is no usable domain, a
 * Python client gets "sbx@HOST", which turns PORT-ID into the user name of a URL for this same host
 * and needs no DNS. JavaScript's fetch rejects such a URL, so other clients get a name under
 * localhost, which at least browsers and curl resolve.
 */
char *e2b_domain(const struct http *http)
{
    const char *host = http_header(http, "host") ?: "", *domain = setting_text(SETTING_DOMAIN);

    if (text_after(host, "api."))
        return xstrdup(text_after(host, "api."));
    if (!text_equal(domain, "localhost"))
        return xasprintf("%s%s", domain, http_port_suffix(http));
    if (text_equal(http_header(http, "lang"), "python"))
        return xasprintf("sbx@%s", host);
    return xasprintf(LOCAL_DOMAIN "%s", http_port_suffix(http));
}
