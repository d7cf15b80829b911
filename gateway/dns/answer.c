#include "gateway/dns/answer.h"

#include <string.h>
#include <sys/param.h>

#include "common/network/synthetic_address.h"
#include "gateway/flow/audit.h"
#include "gateway/sandbox/synthetic_names.h"
#include "lib/alloc.h"

#define MAX_TTL_SECONDS 60

/*
 * A rule for a name also covers the SRV records of these services at that name. The list is fixed,
 * so that a guest cannot put data of its own into a query.
 */
static const char *const known_services[] = {
    "_caldavs._tcp.",    "_carddavs._tcp.",    "_etcd-client._tcp.", "_etcd-client-ssl._tcp.",
    "_grpclb._tcp.",     "_imap._tcp.",        "_imaps._tcp.",       "_kerberos._tcp.",
    "_ldap._tcp.",       "_ldaps._tcp.",       "_matrix-fed._tcp.",  "_mongodb._tcp.",
    "_mysql._tcp.",      "_mysqlx._tcp.",      "_sip._tcp.",         "_sips._tcp.",
    "_submission._tcp.", "_submissions._tcp.", "_xmpp-client._tcp.", "_xmpps-client._tcp.",
};

static bool is_fetched(ldns_rr_type type)
{
    switch (type) {
    case LDNS_RR_TYPE_CAA:
    case LDNS_RR_TYPE_CNAME:
    case LDNS_RR_TYPE_MX:
    case LDNS_RR_TYPE_NAPTR:
    case LDNS_RR_TYPE_NS:
    case LDNS_RR_TYPE_SOA:
    case LDNS_RR_TYPE_SRV:
    case LDNS_RR_TYPE_TXT:
        return true;
    default:
        return false;
    }
}

/*
 * apt asks for such a record, and would then send requests for an allowed name to the record's
 * target, where they are denied. Without it, apt connects to the name itself.
 */
static bool is_web_service(const char *name, ldns_rr_type type)
{
    return type == LDNS_RR_TYPE_SRV &&
           (text_after(name, "_http._tcp.") || text_after(name, "_https._tcp."));
}

static int check_policy(struct flow *flow, ldns_rr_type type, struct error *err)
{
    struct domain asked = flow->facts.name;

    if (flow_check_policy(flow, err) == 0)
        return 0;
    for (size_t i = 0; type == LDNS_RR_TYPE_SRV && i < COUNT(known_services); i++) {
        const char *owner = text_after(asked.text, known_services[i]);

        if (!owner)
            continue;
        /* As a name that the guest claims, the whole name still meets the deny rules. */
        flow->facts.host = asked;
        FORMAT(flow->facts.name.text, "%s", owner);
        return flow_check_policy(flow, err);
    }
    return failed(err);
}

static ldns_pkt_rcode code_of_failure(const struct error *err)
{
    if (err->code == ENODATA)
        return LDNS_RCODE_NOERROR;
    return err->code == ENOENT ? LDNS_RCODE_NXDOMAIN : LDNS_RCODE_SERVFAIL;
}

static ldns_pkt_rcode report_failure(struct flow *flow, const struct error *err)
{
    audit_end(flow, err);
    return code_of_failure(err);
}

/* Programs that refuse private addresses should refuse a name that leads to one, as anywhere. */
static bool is_public(const struct flow *flow)
{
    const struct cidr_list nothing_opened = {0};
    struct flow_facts facts = {.address = flow->candidates.items[0]};

    return flow->facts.is_unresolved || !find_platform_block(&nothing_opened, &facts);
}

/* A denied name gets an address too. The guest then connects, and can be told why it is denied. */
static ldns_pkt_rcode answer_with_address(struct flow *flow, const ldns_rr *question,
                                          ldns_pkt *reply)
{
    struct error err;
    bool allowed = flow_check_policy(flow, &err) == 0;

    if (allowed && flow_resolve(flow, &err) < 0)
        return report_failure(flow, &err);

    uint32_t address = synthetic_names_add(flow->sandbox, &flow->facts.name);
    if (allowed)
        synthetic_names_persist(flow->sandbox, &flow->facts.name);
    if (!allowed || is_public(flow))
        address = synthetic_address_to_public(address);

    ldns_rr *answer = check_allocation(ldns_rr_clone(question));
    ldns_rr_set_question(answer, false);
    ldns_rr_set_ttl(answer, MAX_TTL_SECONDS);
    ldns_rr_push_rdf(answer, ldns_native2rdf_int32(LDNS_RDF_TYPE_A, address));
    ldns_pkt_push_rr(reply, LDNS_SECTION_ANSWER, answer);
    return LDNS_RCODE_NOERROR;
}

/* Copies only records of the type that was asked for, so that no real address comes with them. */
static void copy_records(const ldns_pkt *response, const ldns_rr *question, ldns_pkt *reply)
{
    const ldns_rr_list *records = ldns_pkt_answer(response);

    for (size_t i = 0; i < ldns_rr_list_rr_count(records); i++) {
        const ldns_rr *record = ldns_rr_list_rr(records, i);

        if (ldns_rr_get_type(record) != ldns_rr_get_type(question))
            continue;

        /* The record may belong to an alias's target. */
        ldns_rr *copy = check_allocation(ldns_rr_clone(record));
        ldns_rdf_deep_free(ldns_rr_owner(copy));
        ldns_rr_set_owner(copy, check_allocation(ldns_rdf_clone(ldns_rr_owner(question))));
        ldns_rr_set_ttl(copy, MIN(ldns_rr_ttl(record), MAX_TTL_SECONDS));
        ldns_pkt_push_rr(reply, LDNS_SECTION_ANSWER, copy);
    }
}

static ldns_pkt_rcode answer_with_records(struct flow *flow, const ldns_rr *question,
                                          ldns_pkt *reply)
{
    struct domain name = flow->facts.name;
    AUTO_BUFFER struct buffer wire = {0};
    AUTO_PACKET ldns_pkt *response = NULL;
    struct error err;

    if (check_policy(flow, ldns_rr_get_type(question), &err) < 0)
        return LDNS_RCODE_NOERROR;
    if (resolver_query(name.text, ldns_rr_get_type(question), &wire, &err) < 0)
        return report_failure(flow, &err);
    if (ldns_wire2pkt(&response, (const uint8_t *)wire.data, wire.length) != LDNS_STATUS_OK)
        return LDNS_RCODE_SERVFAIL;
    copy_records(response, question, reply);
    return LDNS_RCODE_NOERROR;
}

/*
 * Says only whether an allowed name exists. AAAA and HTTPS records would give real addresses and
 * keys for ECH. Clients ask for those along with every A record, so they are not audited.
 */
static ldns_pkt_rcode answer_without_records(struct flow *flow)
{
    struct error err;
    bool failed_lookup = flow_check_policy(flow, &err) == 0 && flow_resolve(flow, &err) < 0;

    flow->verdict = (struct verdict){0};
    return failed_lookup ? code_of_failure(&err) : LDNS_RCODE_NOERROR;
}

ldns_pkt_rcode dns_answer(struct flow *flow, const ldns_rr *question, ldns_pkt *reply)
{
    AUTO_FREE char *text = ldns_rdf2str(ldns_rr_owner(question));
    ldns_rr_type type = ldns_rr_get_type(question);

    flow->facts = (struct flow_facts){CONTENT_LOOKUP};
    if (!text || !domain_parse(text, &flow->facts.name))
        return LDNS_RCODE_NXDOMAIN;
    if (is_web_service(flow->facts.name.text, type))
        return LDNS_RCODE_NOERROR;
    if (type == LDNS_RR_TYPE_A)
        return answer_with_address(flow, question, reply);
    return is_fetched(type) ? answer_with_records(flow, question, reply)
                            : answer_without_records(flow);
}
