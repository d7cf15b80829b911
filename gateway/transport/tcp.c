#include "gateway/transport/tcp.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "gateway/dns/dns_server.h"
#include "gateway/flow/audit.h"
#include "gateway/flow/flow_table.h"
#include "gateway/flow/relay.h"
#include "gateway/http/http1.h"
#include "gateway/http2/http2.h"
#include "gateway/transport/intercept.h"
#include "gateway/transport/sniff.h"
#include "gateway/upstream/upstream.h"
#include "lib/net/tls.h"
#include "lib/text.h"

/*
 * How long a client that is allowed only HTTP and TLS may take to send its first bytes. Many load
 * their root certificates only after they have connected.
 */
#define FIRST_BYTES_TIMEOUT MINUTES(1)
/*
 * How long to wait for a refused client's first bytes, which show in what protocol to send the
 * error. Only on the web's ports is the client sure to send first.
 */
#define WEB_PORT_SNIFF_TIMEOUT FIRST_BYTES_TIMEOUT
#define OTHER_PORT_SNIFF_TIMEOUT_MS 250
#define LINGER_TIMEOUT SECONDS(2)
/*
 * A guest that has forgotten a connection resets it at the first probe. One that is paused answers
 * none, and keeps its connections for two hours.
 */
#define KEEPALIVE_INTERVAL_S 60
#define KEEPALIVE_COUNT 120

/*
 * If the server responds in HTTP or TLS, the guest has sent a request that the gateway did not
 * recognize. The policy is then checked again, before any of the response is forwarded.
 */
static int relay_opaque_response(struct flow *flow, struct stream *from, struct stream *to,
                                 void *context, struct error *err)
{
    bool ended;

    if (from->input.length == 0)
        TRY(stream_fill(from, &ended, err));
    if (sniff_is_http_or_tls_response(buffer_bytes(&from->input))) {
        flow->facts.content = CONTENT_UNINSPECTED;
        TRY(flow_check_policy(flow, err));
    }
    return relay_copy(flow, from, to, context, err);
}

static int serve_plain_http(struct flow *flow, struct error *err)
{
    struct error failure = {0};

    /* Assume a matching Host until one is read, in case a new policy is checked before then. */
    flow->facts.host = flow->facts.name;
    if (!http2_is_preface(buffer_bytes(&flow->guest->input)))
        return http1_serve(flow, err);
    if (!flow_add_fibers(flow))
        return flow_deny(flow, NODE_IS_FULL, err);
    if (!flow->upstream && upstream_connect(flow, &failure) < 0 && !flow->verdict.allowed) {
        *err = failure;
        return failed(err);
    }
    return http2_serve(flow, flow->upstream ? NULL : &failure, err);
}

static int forward(struct flow *flow, struct error *err)
{
    enum content *content = &flow->facts.content;

    TRY(flow_route(flow, CONTENT_UNKNOWN, err));
    /* In some protocols the server sends first, so connect before waiting for the guest. */
    if (flow->verdict.any_protocol && !(flow->port == HTTP_PORT && upstream_forward_proxy(flow)))
        TRY(upstream_connect(flow, err));

    int result =
        sniff_flow(flow, flow->upstream ? NO_DEADLINE : deadline_in(FIRST_BYTES_TIMEOUT), err);
    if (result < 0 && (result != -ETIMEDOUT || flow->guest->input.length > 0))
        return result;
    if (result < 0)
        *content = CONTENT_OPAQUE;
    if (*content == CONTENT_HTTP && (flow->verdict.checks_names || !flow->upstream))
        return serve_plain_http(flow, err);
    if (*content == CONTENT_HTTP)
        *content = CONTENT_UNINSPECTED;

    TRY(flow_check_policy(flow, err));
    if (*content == CONTENT_TLS && flow->verdict.intercept)
        return intercept_serve(flow, err);
    if (!flow->upstream)
        TRY(upstream_connect(flow, err));
    audit_begin(flow);
    return relay_run(flow, *content == CONTENT_OPAQUE ? relay_opaque_response : relay_copy, NULL,
                     err);
}

/* Closing with input unread would reset the connection, and could lose what was just written. */
static void close_gracefully(struct stream *guest)
{
    struct error err;

    guest->deadline = deadline_in(LINGER_TIMEOUT);
    stream_shutdown(guest);
    while (now_ms() < guest->deadline && stream_read_more(guest, &err) == 0)
        buffer_consume(&guest->input, guest->input.length);
}

static int send_alert(struct flow *flow, struct error *err)
{
    const uint8_t alert[] = {SSL3_RT_ALERT,
                             TLS1_2_VERSION_MAJOR,
                             TLS1_2_VERSION_MINOR,
                             0,
                             2,
                             SSL3_AL_FATAL,
                             flow->verdict.allowed ? SSL_AD_INTERNAL_ERROR : SSL_AD_ACCESS_DENIED};

    return stream_write(flow->guest, alert, sizeof(alert), err);
}

/* Sends the guest an HTTP error or a TLS alert. Fails if neither is possible. */
static int send_error(struct flow *flow, const struct error *reason, struct error *err)
{
    struct stream *guest = flow->guest;
    enum content *content = &flow->facts.content;
    bool is_web_port = flow->port == HTTP_PORT || flow->port == HTTPS_PORT;

    if (flow->response_started || reason->code == ECANCELED)
        return fail(err, EALREADY, "it is too late to send an error");
    guest->deadline =
        deadline_in(is_web_port ? WEB_PORT_SNIFF_TIMEOUT : OTHER_PORT_SNIFF_TIMEOUT_MS);
    if (*content == CONTENT_LOOKUP || *content == CONTENT_UNKNOWN)
        while ((*content = sniff_request(buffer_bytes(&guest->input))) == CONTENT_UNKNOWN)
            TRY(stream_require(guest, guest->input.length + 1, err));
    audit_end(flow, reason);
    /* An alert cannot say that a proxy is at fault, and its user may not know that there is one. */
    if (*content == CONTENT_TLS && flow->proxy_failed) {
        TRY(intercept_for_error(flow, err));
        *content = CONTENT_HTTPS;
    }
    if (*content == CONTENT_HTTP || *content == CONTENT_HTTPS)
        return http1_send_error(flow, reason, err);
    if (*content == CONTENT_TLS)
        return send_alert(flow, err);
    return fail(err, ENOTSUP, "the protocol is neither HTTP nor TLS");
}

static void serve_connection(struct flow *flow)
{
    struct error reason, err;
    int result = forward(flow, &reason);

    if (result == 0 || send_error(flow, &reason, &err) == 0) {
        audit_end(flow, NULL);
        release_stream(&flow->upstream);
        close_gracefully(flow->guest);
        return;
    }
    audit_end(flow, reason.code == ECANCELED ? NULL : &reason);
    flow_reset_on_close(flow);
}

void tcp_accept_loop(void *argument)
{
    struct sandbox *sandbox = argument;
    int listener = sandbox->sockets.fds[GUEST_SOCKET_TCP];

    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /*
     * A tap device has no congestion, and the host's default algorithm may spend much CPU on
     * pacing.
     */
    setsockopt(listener, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof("reno"));
    socket_enable_keepalive(listener, KEEPALIVE_INTERVAL_S, KEEPALIVE_COUNT);
    for (int fd; socket_accept(listener, &fd) == 0;) {
        struct sockaddr_in to = {0};

        getsockname(fd, (struct sockaddr *)&to, &(socklen_t){sizeof(to)});

        bool is_lookup = ntohs(to.sin_port) == DNS_PORT;
        sandbox->totals.tcp_total_connections += !is_lookup;
        if (!is_lookup)
            flows_make_room(sandbox);
        flow_start((struct flow){.sandbox = sandbox,
                                 .kind = is_lookup ? FLOW_LOOKUP : FLOW_TCP,
                                 .serve = is_lookup ? dns_serve_stream : serve_connection,
                                 .destination = ntohl(to.sin_addr.s_addr),
                                 .port = ntohs(to.sin_port),
                                 .guest = stream_new(fd)});
    }
}
