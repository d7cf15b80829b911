#include "gateway/dns/dns_server.h"

#include <sys/param.h>

#include "gateway/dns/answer.h"
#include "gateway/flow/audit.h"
#include "gateway/flow/packet.h"
#include "lib/alloc.h"

#define MAX_QUERY_LENGTH 4096
/* The largest datagrams, for a client without EDNS and with it. */
#define MAX_PLAIN_DATAGRAM 512
#define MAX_EDNS_DATAGRAM 1232
#define STREAM_TIMEOUT SECONDS(10)

static size_t max_reply_length(const struct flow *flow, const ldns_pkt *query)
{
    if (flow->guest)
        return UINT16_MAX;
    return MAX(MIN(ldns_pkt_edns_udp_size(query), MAX_EDNS_DATAGRAM), MAX_PLAIN_DATAGRAM);
}

/* Returns false, and appends nothing, if the reply would be too long. */
static bool encode(const ldns_pkt *reply, size_t max_length, struct buffer *out)
{
    AUTO_FREE uint8_t *encoded = NULL;
    size_t length;

    if (ldns_pkt2wire(&encoded, reply, &length) != LDNS_STATUS_OK || length > max_length)
        return false;
    buffer_append(out, encoded, length);
    return true;
}

/* Tells the client to ask again over TCP. */
static void truncate_reply(ldns_pkt *reply)
{
    for (ldns_rr *record; (record = ldns_rr_list_pop_rr(ldns_pkt_answer(reply)));)
        ldns_rr_free(record);
    ldns_pkt_set_ancount(reply, 0);
    ldns_pkt_set_tc(reply, true);
}

/* Appends the reply to `out`, or nothing if `wire` is not a valid query. */
static void answer_query(struct flow *flow, struct bytes wire, struct buffer *out)
{
    AUTO_PACKET ldns_pkt *query = NULL;
    AUTO_PACKET ldns_pkt *reply = check_allocation(ldns_pkt_new());

    if (wire.length > MAX_QUERY_LENGTH ||
        ldns_wire2pkt(&query, wire.data, wire.length) != LDNS_STATUS_OK || ldns_pkt_qr(query))
        return;
    ldns_pkt_set_id(reply, ldns_pkt_id(query));
    ldns_pkt_set_qr(reply, true);
    ldns_pkt_set_rd(reply, ldns_pkt_rd(query));
    ldns_pkt_set_ra(reply, true);
    ldns_pkt_set_rcode(reply, LDNS_RCODE_NOTIMPL);
    if (ldns_pkt_edns(query))
        ldns_pkt_set_edns_udp_size(reply, MAX_EDNS_DATAGRAM);

    const ldns_rr *question = ldns_rr_list_rr(ldns_pkt_question(query), 0);
    if (ldns_pkt_get_opcode(query) == LDNS_PACKET_QUERY && ldns_pkt_qdcount(query) == 1 &&
        question && ldns_rr_get_class(question) == LDNS_RR_CLASS_IN) {
        ldns_pkt_push_rr(reply, LDNS_SECTION_QUESTION, ldns_rr_clone(question));
        ldns_pkt_set_rcode(reply, dns_answer(flow, question, reply));
    }
    if (encode(reply, max_reply_length(flow, query), out))
        return;
    truncate_reply(reply);
    encode(reply, max_reply_length(flow, query), out);
}

void dns_serve_datagram(struct flow *flow)
{
    const struct datagram *query = flow->datagrams.items[0];
    AUTO_BUFFER struct buffer reply = {0};

    answer_query(flow, (struct bytes){query->data, query->length}, &reply);
    if (reply.length > 0)
        packet_send_udp(flow, buffer_bytes(&reply));
}

static int serve_next(struct flow *flow, struct error *err)
{
    struct stream *guest = flow->guest;
    AUTO_BUFFER struct buffer reply = {0};
    uint8_t prefix[2];

    guest->deadline = deadline_in(STREAM_TIMEOUT);
    TRY(stream_require(guest, sizeof(prefix), err));
    buffer_drain(&guest->input, prefix, sizeof(prefix));

    size_t length = ldns_read_uint16(prefix);
    TRY(stream_require(guest, length, err));
    answer_query(flow, (struct bytes){guest->input.data, length}, &reply);
    buffer_consume(&guest->input, length);
    if (reply.length == 0)
        return fail(err, EBADMSG, "not a DNS query");
    ldns_write_uint16(prefix, reply.length);
    TRY(stream_write(guest, prefix, sizeof(prefix), err));
    return stream_write(guest, reply.data, reply.length, err);
}

void dns_serve_stream(struct flow *flow)
{
    struct error err;

    /* The next query may have arrived already, so yield to let other fibers run. */
    while (serve_next(flow, &err) == 0 && fiber_sleep(0) == 0)
        audit_next(flow);
}
