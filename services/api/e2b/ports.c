#include "services/api/e2b/ports.h"

#include <string.h>

#include "db/sandbox_views.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "services/api/e2b/envd.h"
#include "services/api/e2b/identity.h"
#include "services/api/guest/interpreter.h"
#include "services/api/limits/rate_limit.h"
#include "services/api/ports/proxy.h"

#define TRAFFIC_HEADER "e2b-traffic-access-token"
#define PORT_PLACEHOLDER "${PORT}"

bool e2b_port_is_addressed(const struct http *http)
{
    struct e2b_address address;

    return e2b_address_read(http, &address) && address.port != ENVD_PORT;
}

static void mask_host(struct http *http, const char *mask, int64_t port)
{
    AUTO_BUFFER struct buffer host = {0};

    for (const char *placeholder; (placeholder = strstr(mask, PORT_PLACEHOLDER));
         mask = placeholder + strlen(PORT_PLACEHOLDER))
        buffer_printf(&host, "%.*s%ld", (int)(placeholder - mask), mask, port);
    buffer_printf(&host, "%s", mask);
    json_object_set_new(http->headers, "host", json_string(host.data));
}

/*
 * Only a sandbox created through E2B's API is public by default. The interpreter is never public.
 */
static int authorize_traffic(struct request *request, const struct e2b_address *address,
                             struct error *err)
{
    const char *id = address->sandbox_id.text;
    AUTO_ROWS struct e2b_ingress_row *row = NULL;

    TRY(db_sandbox_get_e2b_ingress(id, &row, err));
    if (!row)
        return refuse(request, err, UPSTREAM_ERROR, E2B_SANDBOX_NOT_FOUND);

    bool is_allowed = row->is_public && address->port != INTERPRETER_PORT;
    if (!is_allowed)
        TRY(e2b_accept_token(request, E2B_TRAFFIC_TOKEN, id,
                             http_header(request->http, TRAFFIC_HEADER), &is_allowed, err));
    if (!is_allowed)
        return refuse(request, err, FORBIDDEN,
                      "this sandbox takes traffic only with its E2B-Traffic-Access-Token");
    if (row->host_mask)
        mask_host(request->http, row->host_mask, address->port);
    request->org_id = id_copy(row->org_id);
    return json_object_set_new(request->parameters, "sandbox_id", json_string(id));
}

/*
 * The interpreter runs code, so unlike on E2B it needs the access token even in a public sandbox.
 * The traffic token is enough to manage contexts, because some clients send no other.
 */
static bool needs_access_token(const struct http *http, int64_t port)
{
    return port == INTERPRETER_PORT &&
           (http_header(http, "x-access-token") || !text_after(http->target, "/contexts"));
}

static int serve(struct request *request, struct error *err)
{
    struct http *http = request->http;
    AUTO_TARGET struct target target = {0};
    struct e2b_address address;

    e2b_address_read(http, &address);
    /* For e2b_port_failure. The headers that had the address may be changed below. */
    json_object_update_new(request->parameters, json_pack("{s:s,s:I}", "sandbox",
                                                          id_digits(address.sandbox_id.text).text,
                                                          "port", (json_int_t)address.port));
    TRY(port_check(request, address.port, err));

    bool is_interpreter = address.port == INTERPRETER_PORT;
    target.use = is_interpreter ? USE_COMMAND : USE_ACCESS;
    TRY(needs_access_token(http, address.port) ? e2b_check_access_token(request, err)
                                               : authorize_traffic(request, &address, err));
    TRY(is_interpreter ? rate_limit_request(request, err) : rate_limit_port_traffic(request, err));
    TRY(envd_find(request, &target, err));
    json_object_del(http->headers, TRAFFIC_HEADER);
    for (const char *const *name = TEXTS("authorization", "cookie", "x-api-key", "x-access-token");
         *name && !address.has_own_origin; name++)
        json_object_del(http->headers, *name);
    if (is_interpreter) {
        json_object_del(http->headers, "x-access-token");
        json_object_set_new(http->headers, INTERPRETER_ENVIRONMENT_HEADER,
                            interpreter_environment(&target));
    }

    struct proxy_options options = {address.port, http->target,
                                    .shares_origin = !address.has_own_origin};
    if (proxy_forward(request, &target, &options, err) == 0)
        return 0;
    /* E2B's clients match this text. */
    return request->guest_errno == ECONNREFUSED
               ? refuse(request, err, UPSTREAM_ERROR, "The sandbox is running but port is not open")
               : failed(err);
}

json_t *e2b_port_failure(const struct request *request, const struct refusal_info *refusal,
                         const char *message)
{
    return json_pack("{s:i,s:o,s:O*,s:O*}", "code", refusal->status, "message", json_text(message),
                     "sandboxId", json_object_get(request->parameters, "sandbox"), "port",
                     json_object_get(request->parameters, "port"));
}

const struct route e2b_port_routes[] = {{"*", "*", serve, ANYONE}, {0}};
