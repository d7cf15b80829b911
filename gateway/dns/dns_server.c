#include "gateway/dns/dns_server.h"

#include <stdbool.h>

#include <ldns/ldns.h>

#include "gateway/flow/audit.h"
#include "gateway/flow/packet.h"
#include "gateway/sandbox/synthetic_names.h"
#include "lib/alloc.h"

#define MAX_QUERY_LENGTH 4096
#define ANSWER_TTL_SECONDS 60
#define STREAM_TIMEOUT SECONDS(10)
#define AUTO_PACKET AUTO(release_packet)

static void release_packet(ldns_pkt **packet)
{
    ldns_pkt_free(*packet);
}

static void add_address(ldns_pkt *reply, const ldns_rr *question, uint32_t address)
{
    ldns_rr *answer = check_allocation(ldns_rr_clone(question));

    ldns_rr_set_question(answer, false);
    ldns_rr_set_ttl(answer, ANSWER_TTL_SECONDS);
    ldns_rr_push_rdf(answer, ldns_native2rdf_int32(LDNS_RDF_TYPE_A, address));
    ldns_pkt_push_rr(reply, LDNS_SECTION_ANSWER, answer);
}

/* A denied name gets an address too. The guest then connects, and can be told why it is denied. */
static ldns_pkt_rcode answer_question(struct flow *flow, const ldns_rr *question, ldns_pkt *reply)
{
    AUTO_FREE char *text = ldns_rdf2str(ldns_rr_owner(question));
    struct domain *name = &flow->facts.name;
    struct error err;

    if (!text || !domain_parse(text, name))
        return LDNS_RCODE_NXDOMAIN;
    /*
     * Clients send an AAAA query with every A query. Checking it would only double the audit log.
     */
    if (ldns_rr_get_type(question) == LDNS_RR_TYPE_AAAA)
        return LDNS_RCODE_NOERROR;

    bool allowed = flow_check_policy(flow, &err) == 0;
    if (ldns_rr_get_type(question) != LDNS_RR_TYPE_A)
        return LDNS_RCODE_NOERROR;
    if (allowed && resolver_lookup(name->text, &flow->candidates, &err) < 0) {
        audit_end(flow, &err);
        return err.code == ENOENT ? LDNS_RCODE_NXDOMAIN : LDNS_RCODE_SERVFAIL;
    }
    add_address(reply, question, synthetic_names_add(flow->sandbox, name));
    if (allowed)
        synthetic_names_persist(flow->sandbox, name);
    return LDNS_RCODE_NOERROR;
}

/* Appends the reply to `out`, or nothing if `wire` is not a valid query. */
static void answer_query(struct flow *flow, struct bytes wire, struct buffer *out)
{
    AUTO_PACKET ldns_pkt *query = NULL;
    AUTO_PACKET ldns_pkt *reply = check_allocation(ldns_pkt_new());
    AUTO_FREE uint8_t *encoded = NULL;
    size_t length;

    if (wire.length > MAX_QUERY_LENGTH ||
        ldns_wire2pkt(&query, wire.data, wire.length) != LDNS_STATUS_OK || ldns_pkt_qr(query))
        return;
    ldns_pkt_set_id(reply, ldns_pkt_id(query));
    ldns_pkt_set_qr(reply, true);
    ldns_pkt_set_rd(reply, ldns_pkt_rd(query));
    ldns_pkt_set_ra(reply, true);
    ldns_pkt_set_rcode(reply, LDNS_RCODE_NOTIMPL);

    const ldns_rr *question = ldns_rr_list_rr(ldns_pkt_question(query), 0);
    if (ldns_pkt_get_opcode(query) == LDNS_PACKET_QUERY && ldns_pkt_qdcount(query) == 1 &&
        question && ldns_rr_get_class(question) == LDNS_RR_CLASS_IN) {
        ldns_pkt_push_rr(reply, LDNS_SECTION_QUESTION, ldns_rr_clone(question));
        ldns_pkt_set_rcode(reply, answer_question(flow, question, reply));
    }
    if (ldns_pkt2wire(&encoded, reply, &length) == LDNS_STATUS_OK)
        buffer_append(out, encoded, length);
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
