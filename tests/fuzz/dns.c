/*
 * A guest's DNS queries, each after its length as on TCP. What follows @@ is the
 * response to any query that the gateway makes.
 * Covers gateway/dns/dns_server.c gateway/dns/answer.c
 */
#include <stdbool.h>

#include <ldns/ldns.h>

#include "bus/bus.h"
#include "common/network/synthetic_address.h"
#include "gateway/dns/dns_server.h"
#include "gateway/sandbox/synthetic_names.h"
#include "tests/fuzz/harness/fuzz.h"

#define QUERY(name, type) \
    "\0\x1a" \
    "id\1\0\0\1\0\0\0\0\0\0" name "\4test\0" \
    "\0" type "\0\1"

static struct sandbox sandbox = {.lease_expires_at = NO_DEADLINE};

static struct bytes upstream_response;

void bus_publish(struct publication publication UNUSED)
{
}

/* Only allowed names may be looked up, because their name servers see the query. */
int resolver_lookup(const char *name, struct resolved_addresses *addresses, struct error *err)
{
    assert(domain_is_under(name, "a.test"));
    *addresses = (struct resolved_addresses){{IPV4(203, 0, 113, 1)}, 1};
    return *name == 'n' ? fail(err, ENOENT, "no such name") : 0;
}

int resolver_query(const char *name, int type UNUSED, struct buffer *response,
                   struct error *err UNUSED)
{
    assert(domain_is_under(name, "a.test"));
    buffer_append(response, upstream_response.data, upstream_response.length);
    return 0;
}

void fuzz_set_up(void)
{
    json_auto_t *document =
        json_parse("{\"egress\":{\"allow\":[{\"wildcard_domain\":\"*.a.test\"}]}}");
    struct error err;

    assert(policy_parse(document, &sandbox.policy, &(struct policy_path){0}, &err) == 0);
    SEED(QUERY("\1x\1A", "\1") QUERY("\1n\1a", "\1") QUERY("\3x.a", "\1"));
    SEED(QUERY("\1x\1b", "\1") QUERY("\1x\1a", "\x1c") QUERY("\1x\1a", "\x10"));
    SEED(QUERY("\1x\1a", "\x10") "@@id\x81\x80\0\0\0\2\0\0\0\0"
                                 "\1y\0\0\x10\0\1\0\0\1\0\0\3\2hi"
                                 "\1y\0\0\1\0\1\0\0\1\0\0\4real");
}

static void serve(void *flow)
{
    dns_serve_stream(flow);
}

static void check_reply(struct bytes wire)
{
    ldns_pkt *reply = NULL;

    assert(ldns_wire2pkt(&reply, wire.data, wire.length) == LDNS_STATUS_OK && ldns_pkt_qr(reply));
    for (size_t i = 0; i < ldns_pkt_ancount(reply); i++) {
        const ldns_rr *answer = ldns_rr_list_rr(ldns_pkt_answer(reply), i);

        assert(ldns_rr_get_type(answer) != LDNS_RR_TYPE_A ||
               synthetic_address_to_reserved(ldns_rdf2native_int32(ldns_rr_rdf(answer, 0))));
    }
    ldns_pkt_free(reply);
}

void fuzz(struct bytes input)
{
    AUTO_BUFFER struct buffer replies = {0};
    struct bytes queries = take_until(&input, "@@");
    AUTO_STREAM struct stream *guest = stream_of(queries, 8 * piece_size(queries), &replies);
    struct flow flow = {.sandbox = &sandbox, .kind = FLOW_LOOKUP, .guest = guest};

    upstream_response = input;
    run_in_fiber(serve, &flow);
    for (struct bytes rest = buffer_bytes(&replies); rest.length > 0;)
        check_reply(take(&rest, ldns_read_uint16(take(&rest, 2).data)));
    synthetic_names_clear(&sandbox);
}
