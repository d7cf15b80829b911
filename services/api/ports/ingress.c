#include "services/api/ports/ingress.h"

#include <string.h>

#include "db/exposures.h"
#include "lib/alloc.h"
#include "services/api/limits/rate_limit.h"
#include "services/api/ports/ingress_revocation.h"
#include "services/api/ports/ports.h"
#include "services/api/ports/proxy.h"

#define KEY_HEADER "berth-key"

/* Parses a Host header of the form PORT-sbx-UUID.DOMAIN. */
static bool parse_host(const struct http *http, int64_t *port, struct id *sandbox_id)
{
    const char *host = http_header(http, "host") ?: "";
    AUTO_FREE char *label = xstrndup(host, strcspn(host, ".:"));
    char *name = label;

    if (!text_to_integer(strsep(&name, "-"), 1, UINT16_MAX, port) || !id_is_valid(name, "sbx-"))
        return false;
    *sandbox_id = id_with_prefix("sbx_", name);
    return true;
}

bool port_is_addressed(const struct http *http)
{
    return parse_host(http, &(int64_t){0}, &(struct id){""});
}

/*
 * Copies a list of NAME=VALUE pairs to `rest` without the key. Returns whether the key was right.
 */
static bool extract_key(const char *list, const char *separator, const char *key,
                        struct buffer *rest)
{
    AUTO_FREE char *copy = xstrdup(list);
    bool matched = false;

    for (char *unread = copy, *pair; (pair = strsep(&unread, (char[]){*separator, '\0'}));) {
        pair += strspn(pair, " ");
        if (text_after(pair, PORT_KEY_NAME "="))
            matched |= secrets_match(text_after(pair, PORT_KEY_NAME "="), key);
        else
            buffer_printf(rest, "%s%s", rest->length ? separator : "", pair);
    }
    return matched;
}

/*
 * All sandboxes under one domain are the same site to a browser, so SameSite does not stop it from
 * sending one sandbox's cookie with a request made by another sandbox's page.
 */
static bool is_from_own_page(const struct http *http)
{
    const char *origin = http_header(http, "origin"), *site = http_header(http, "sec-fetch-site");

    if (origin)
        return text_equal(text_after(strstr(origin, "://"), "://"), http_header(http, "host"));
    return !text_equal(site, "same-site") ||
           text_equal(http_header(http, "sec-fetch-mode"), "navigate");
}

/* Redirects, to move the key from the URL into a cookie, where the page cannot read it. */
static int sign_browser_in(struct request *request, const char *key, const char *target)
{
    struct http *http = request->http;
    AUTO_FREE char *cookie = xasprintf(PORT_KEY_NAME "=%s; Path=/; HttpOnly; SameSite=Lax%s", key,
                                       text_equal(http_scheme(http), "https") ? "; Secure" : "");
    AUTO_FREE char *location = xasprintf("//%s%s", http_header(http, "host"), target);

    http_set_header(http, "Set-Cookie", cookie);
    http_set_header(http, "Location", location);
    return reply_text(request, 303, NULL, "");
}

/*
 * Checks the key, removes every form of it from the request, and writes the path and query to
 * forward into `target`. A browser is sent a redirect instead, so the caller must check whether
 * there is a response already.
 */
static int authorize(struct request *request, const struct open_port_row *exposure,
                     struct buffer *target, struct error *err)
{
    struct http *http = request->http;
    struct digest key = port_key(exposure->id);
    AUTO_BUFFER struct buffer query = {0};
    AUTO_BUFFER struct buffer cookies = {0};
    bool by_url = extract_key(text_after(strchr(http->target, '?'), "?"), "&", key.text, &query);
    bool by_cookie = extract_key(http_header(http, "cookie"), "; ", key.text, &cookies) &&
                     is_from_own_page(http);
    bool by_header = secrets_match(http_header(http, KEY_HEADER), key.text);

    buffer_printf(target, "%s%s%s", http->path, query.length ? "?" : "", query.data ?: "");
    json_object_del(http->headers, KEY_HEADER);
    json_object_del(http->headers, "cookie");
    if (cookies.length)
        json_object_set_new(http->headers, "cookie", json_string_nocheck(cookies.data));

    if (by_url && text_equal(http->method, "GET") &&
        strstr(http_header(http, "accept") ?: "", "text/html"))
        return sign_browser_in(request, key.text, target->data);
    if (by_url || by_cookie || by_header || exposure->is_public)
        return 0;
    return refuse(request, err, UNAUTHORIZED,
                  "this port is private; use the full URL that was returned when it was opened");
}

static int serve(struct request *request, struct error *err)
{
    AUTO_BUFFER struct buffer target = {0};
    AUTO_ROWS struct open_port_row *exposure = NULL;
    struct id sandbox_id = {""};
    int64_t port = 0;

    parse_host(request->http, &port, &sandbox_id);
    TRY(db_exposure_find_open(sandbox_id.text, port, &exposure, err));
    if (!exposure)
        return refuse(request, err, NOT_FOUND, "no port is open at this name");
    TRY(authorize(request, exposure, &target, err));
    if (http_has_responded(request->http))
        return 0;

    AUTO_INGRESS_WATCH struct ingress_watch watch = {exposure->id, db_exposure_exists};
    ingress_watch_start(&watch);
    request->org_id = id_copy(exposure->org_id);
    TRY(rate_limit_port_traffic(request, err));

    AUTO_TARGET struct target sandbox = {0};
    TRY(target_find(request, sandbox_id.text, &sandbox, err));
    return proxy_forward(request, &sandbox, &(struct proxy_options){port, target.data}, err);
}

const struct route open_port_routes[] = {{"*", "*", serve, ANYONE}, {0}};
