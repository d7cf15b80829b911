#include "gateway/transport/intercept.h"

#include "gateway/flow/flow_table.h"
#include "gateway/http/http1.h"
#include "gateway/http2/http2.h"
#include "gateway/upstream/upstream.h"
#include "lib/net/ca.h"
#include "lib/net/tls.h"

#define HANDSHAKE_TIMEOUT MINUTES(1)

static int accept_guest(struct flow *flow, const struct domain *name, const char *protocol,
                        struct error *err)
{
    struct domain subject = endpoint_host(&(struct endpoint){*name, flow->destination});

    flow->response_started = true;
    flow->guest->deadline = deadline_in(HANDSHAKE_TIMEOUT);
    if (tls_accept(flow->guest, ca_session_new(subject.text, protocol), err) < 0)
        return fail_context(err, "TLS handshake with the guest, using the gateway's certificate");
    flow->response_started = false;
    return 0;
}

static int negotiate_with_origin(struct flow *flow, struct error *err)
{
    if (!flow->upstream)
        TRY(upstream_connect(flow, err));
    return upstream_start_tls(flow, ALPN_HTTP2 ALPN_HTTP1, err);
}

/* The guest gets the version of HTTP that the origin chooses, so neither is ever translated. */
int intercept_serve(struct flow *flow, struct error *err)
{
    struct flow_facts *facts = &flow->facts;
    struct error failure = {0};
    bool uses_http2 = false;

    facts->content = CONTENT_HTTPS;
    facts->host = facts->server_name;
    if (flow->offers_http2 && flow_add_fibers(flow)) {
        if (negotiate_with_origin(flow, &failure) < 0)
            release_stream(&flow->upstream);
        /*
         * A failure is reported in HTTP/2, because a gRPC client speaks nothing else. A denial is
         * left to HTTP/1, which ends the flow with it.
         */
        uses_http2 = flow->upstream ? tls_chose_http2(flow->upstream) : flow->verdict.allowed;
    }
    TRY(accept_guest(flow, &facts->server_name, uses_http2 ? ALPN_HTTP2 : ALPN_HTTP1, err));
    if (uses_http2)
        return http2_serve(flow, flow->upstream ? NULL : &failure, err);
    if (!failure.code)
        return http1_serve(flow, err);
    *err = failure;
    return failed(err);
}

int intercept_for_error(struct flow *flow, struct error *err)
{
    return accept_guest(flow, &flow->facts.name, ALPN_HTTP1, err);
}
