#include "gateway/http/request.h"

#include <string.h>

#include "lib/alloc.h"

/* An IP address leaves `name` empty. Sets `*port` only if there is one after a name. */
static bool parse_host(const char *value, struct domain *name, int *port)
{
    struct endpoint endpoint;

    if (!text_is_ascii(value))
        return false;
    if (!strchr(value, ':'))
        return !*value || ipv4_parse(value, &(uint32_t){0}) || domain_parse(value, name);
    if (!endpoint_parse(value, &endpoint))
        return false;
    *name = endpoint.name;
    if (*name->text)
        *port = endpoint.port;
    return true;
}

int request_check(struct flow *flow, const struct http_message *request, struct error *err)
{
    int port = flow->port;

    /* Any other form of target contains a host name, which could differ from the checked one. */
    if (request->method == HTTP_CONNECT || !request->target ||
        (*request->target != '/' && !text_equal(request->target, "*")))
        return fail(err, EBADMSG, "bad HTTP: the target must be a path; this is not a proxy");
    flow->facts.host = (struct domain){0};
    if (http_message_count_headers(request, "Host") > 1 ||
        !parse_host(http_message_header(request, "Host") ?: "", &flow->facts.host, &port))
        return fail(err, EBADMSG, "bad HTTP: there must be one Host, with a name in it");
    if (port != flow->port)
        return flow_deny(flow, "platform (Host has another port)", err);
    return flow_check_policy(flow, err);
}

int request_error_status(const struct flow *flow, const struct error *reason)
{
    if (reason->code == EBADMSG)
        return HTTP_STATUS_BAD_REQUEST;
    return flow->verdict.allowed ? HTTP_STATUS_BAD_GATEWAY : HTTP_STATUS_FORBIDDEN;
}

char *request_error_text(const struct flow *flow, const struct error *reason)
{
    struct endpoint asked = {flow->facts.name, flow->destination};

    return xasprintf("berth: %s:%d: %s\n", endpoint_host(&asked).text, flow->port, reason->message);
}
