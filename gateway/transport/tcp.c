#include "gateway/transport/tcp.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "gateway/dns/dns_server.h"
#include "gateway/flow/audit.h"
#include "gateway/flow/relay.h"
#include "gateway/flow/upstream.h"
#include "gateway/http/proxy.h"
#include "gateway/transport/sniff.h"
#include "lib/net/ca.h"
#include "lib/net/tls.h"
#include "lib/text.h"

/* For a client that must name its site, to do so. */
#define OPENING_TIMEOUT SECONDS(10)
/* For a client that is refused, to show how it can be told; only the web's are sure to speak. */
#define WEB_REFUSAL_TIMEOUT SECONDS(2)
#define REFUSAL_TIMEOUT_MS 250
#define FAREWELL_TIMEOUT SECONDS(2)

/* A server that answers in HTTP or TLS has been asked in a way that the gateway could not read. */
static int carry_unless_web(struct flow *flow, struct stream *from, struct stream *to,
                            void *context, struct error *err)
{
    bool ended;

    TRY(stream_fill(from, &ended, err));
    if (sniff_is_web_reply(buffer_bytes(&from->input))) {
        flow->question.content = CONTENT_UNREAD;
        TRY(flow_judge(flow, err));
    }
    return relay_copy(flow, from, to, context, err);
}

static int intercept(struct flow *flow, struct error *err)
{
    struct question *question = &flow->question;
    struct ipv4_text address = ipv4_format(flow->destination);
    const char *subject = *question->server_name.text ? question->server_name.text : address.text;

    question->content = CONTENT_HTTPS;
    question->host = question->server_name;
    flow->answering = true;
    flow->guest->deadline = deadline_in(MINUTES(1));
    if (tls_accept(flow->guest, ca_session_new(subject), err) < 0)
        return fail_context(err, "the guest, offered the gateway's certificate");
    return proxy_serve(flow, err);
}

static int carry(struct flow *flow, struct error *err)
{
    enum content *content = &flow->question.content;

    TRY(flow_route(flow, CONTENT_UNKNOWN, err));
    if (flow->verdict.any_protocol)
        TRY(origin_dial(flow, err));

    int heard = sniff_flow(flow, flow->origin ? NO_DEADLINE : deadline_in(OPENING_TIMEOUT), err);
    if (heard < 0 && (heard != -ETIMEDOUT || flow->guest->input.length > 0))
        return heard;
    if (heard < 0)
        *content = CONTENT_OPAQUE;
    if (*content == CONTENT_HTTP && flow->verdict.guarded) {
        /* For a policy that changes before the first request has been read. */
        flow->question.host = flow->question.name;
        return proxy_serve(flow, err);
    }
    if (*content == CONTENT_HTTP)
        *content = CONTENT_UNREAD;

    TRY(flow_judge(flow, err));
    if (*content == CONTENT_TLS && flow->verdict.intercept)
        return intercept(flow, err);
    if (!flow->origin)
        TRY(origin_dial(flow, err));
    audit_begin(flow);
    return relay_run(flow, *content == CONTENT_OPAQUE ? carry_unless_web : relay_copy, NULL, err);
}

/* Closing with input unread would reset the connection, and could lose what was just written. */
static void take_leave(struct stream *guest)
{
    struct error err;

    guest->deadline = deadline_in(FAREWELL_TIMEOUT);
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

/* Fails if the guest's protocol has no way to be told. */
static int explain(struct flow *flow, const struct error *reason, struct error *err)
{
    struct stream *guest = flow->guest;
    enum content *content = &flow->question.content;
    bool is_web_port = flow->port == HTTP_PORT || flow->port == HTTPS_PORT;

    if (flow->answering || reason->code == ECANCELED)
        return fail(err, EALREADY, "too late");
    guest->deadline = deadline_in(is_web_port ? WEB_REFUSAL_TIMEOUT : REFUSAL_TIMEOUT_MS);
    if (*content == CONTENT_LOOKUP || *content == CONTENT_UNKNOWN)
        while ((*content = sniff_request(buffer_bytes(&guest->input))) == CONTENT_UNKNOWN)
            TRY(stream_require(guest, guest->input.length + 1, err));
    audit_end(flow, reason);
    if (*content == CONTENT_HTTP || *content == CONTENT_HTTPS)
        return proxy_refuse(flow, reason, err);
    return *content == CONTENT_TLS ? send_alert(flow, err) : fail(err, ENOTSUP, "not the web");
}

static void serve(struct flow *flow)
{
    struct error reason, err;
    int result = carry(flow, &reason);

    if (result == 0 || explain(flow, &reason, &err) == 0) {
        audit_end(flow, NULL);
        release_stream(&flow->origin);
        take_leave(flow->guest);
        return;
    }
    audit_end(flow, reason.code == ECANCELED ? NULL : &reason);
    flow_abort(flow);
}

void tcp_receive_all(void *argument)
{
    struct sandbox *sandbox = argument;
    int door = sandbox->doors.fds[DOOR_TCP];

    setsockopt(door, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    /* A tap has no congestion, and a host's default may spend much on pacing. */
    setsockopt(door, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof("reno"));
    for (int fd; socket_accept(door, &fd) == 0;) {
        struct sockaddr_in to = {0};

        getsockname(fd, (struct sockaddr *)&to, &(socklen_t){sizeof(to)});

        bool is_lookup = ntohs(to.sin_port) == DNS_PORT;
        sandbox->totals.tcp_total_connections += !is_lookup;
        flow_start((struct flow){.sandbox = sandbox,
                                 .kind = is_lookup ? FLOW_LOOKUP : FLOW_TCP,
                                 .serve = is_lookup ? dns_serve_stream : serve,
                                 .destination = ntohl(to.sin_addr.s_addr),
                                 .port = ntohs(to.sin_port),
                                 .guest = stream_new(fd)});
    }
}
