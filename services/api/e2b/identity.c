#include "services/api/e2b/identity.h"

#include <string.h>
#include <strings.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/settings.h"
#include "schemas/local.h"

static void set_sandbox(struct request *request, const char *sandbox_id)
{
    json_object_set_new(request->parameters, "sandbox_id", json_string(sandbox_id));
}

/* A native id is taken too, so that E2B's clients can connect to any sandbox. */
int e2b_take_sandbox(struct request *request, struct id *sandbox_id, struct error *err)
{
    const char *given = request_parameter(request, "sandbox");

    *sandbox_id = id_is_valid(given, "sbx_") ? id_copy(given) : id_from_digits("sbx_", given);
    if (!*sandbox_id->text)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", given);
    set_sandbox(request, sandbox_id->text);
    return 0;
}

static struct digest sign(const char *purpose, const char *subject)
{
    char claim[192];

    return digest_sign(setting_required(SETTING_TICKET_KEY),
                       FORMAT(claim, "e2b %s %s", purpose, subject));
}

struct e2b_token e2b_access_token(const char *sandbox_id, const char *org_id)
{
    struct e2b_token token;
    char subject[2 * UUID_DIGITS + 1];

    FORMAT(subject, "%s%s", id_digits(sandbox_id).text, id_digits(org_id).text);
    FORMAT(token.text, "%s%.40s", subject, sign("access", subject).text);
    return token;
}

static struct id read_leading_id(const char *prefix, const char **text)
{
    AUTO_FREE char *digits = xstrndup(*text, UUID_DIGITS);

    *text += strlen(digits);
    return id_from_digits(prefix, digits);
}

int e2b_check_access_token(struct request *request, struct error *err)
{
    const char *token = http_header(request->http, "x-access-token"), *rest = token ?: "";
    struct id sandbox_id = read_leading_id("sbx_", &rest), org_id = read_leading_id("org_", &rest);
    struct e2b_address address;

    if (!*org_id.text || !*sandbox_id.text ||
        !secrets_match(token, e2b_access_token(sandbox_id.text, org_id.text).text) ||
        (e2b_address_read(request->http, &address) &&
         !text_equal(address.sandbox_id.text, sandbox_id.text)))
        return refuse(request, err, UNAUTHORIZED,
                      "X-Access-Token is missing, or is not this sandbox's");
    set_sandbox(request, sandbox_id.text);
    request->org_id = org_id;
    return 0;
}

struct e2b_token e2b_traffic_token(const char *sandbox_id)
{
    struct e2b_token token;

    FORMAT(token.text, "%s", sign("traffic", sandbox_id).text);
    return token;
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

/* PORT-ID, up to any dot. */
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
 * A client that came by api.NAME can resolve names under that. With no such name to go by, Python's
 * clients get one that makes PORT-ID the user in a URL of this same host, and so needs no DNS.
 * JavaScript's fetch refuses such a URL; it gets the name that at least browsers and curl resolve.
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
