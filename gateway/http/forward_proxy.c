#include "gateway/http/forward_proxy.h"

#include <string.h>

#include "gateway/upstream/tunnel.h"
#include "gateway/upstream/upstream.h"
#include "lib/alloc.h"

int forward_proxy_prepare(struct flow *flow, const struct proxy *proxy,
                          struct http_message *request, struct redactor *secrets, struct error *err)
{
    struct endpoint target = upstream_target(flow);
    AUTO_FREE char *token = tunnel_basic_token(proxy);
    AUTO_FREE char *authorization = token ? xasprintf("Basic %s", token) : NULL;

    /* With these, a request can be addressed to the proxy itself, and be echoed by it. */
    if (request->method == HTTP_TRACE)
        return flow_deny(flow, "platform (TRACE does not pass the upstream proxy)", err);
    http_message_set_header(request, "Max-Forwards", NULL);

    AUTO_FREE char *path = request->target;
    request->target = xasprintf("http://%s:%d%s", endpoint_host(&target).text, target.port,
                                *path == '/' ? path : "");
    http_message_set_header(request, "Proxy-Authorization", authorization);
    if (token) {
        /* An error page may have the token in a URL, where its padding is escaped. */
        token[strcspn(token, "=")] = '\0';
        redactor_add(secrets, token);
    }
    return 0;
}

int forward_proxy_check(struct flow *flow, const struct http_message *response, struct error *err)
{
    if (response->status != HTTP_STATUS_PROXY_AUTHENTICATION_REQUIRED &&
        !http_message_header(response, "X-Squid-Error"))
        return 0;
    tunnel_fail_with_status(response->status, err);
    return upstream_blame_proxy(flow, err);
}
