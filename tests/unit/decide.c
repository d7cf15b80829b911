/*
 * Tests the policy decision. No packet is sent, so this is where the metadata addresses are tested.
 */
#include "gateway/policy/decide.h"

#include <string.h>

#include "common/network/synthetic_address.h"
#include "lib/alloc.h"
#include "tests/unit/unit.h"

#define PUBLIC "203.0.113.10"
#define EVERYTHING "{'egress': {'default_action': 'allow', 'allow': [{'cidr': '0.0.0.0/0'}]}}"

/* Parses a policy that is written in JSON with single quotes. */
static struct policy *policy_of(const char *text)
{
    AUTO_FREE char *copy = xstrdup(text);
    struct policy_path fault;
    struct policy *policy;
    struct error err;

    for (char *quote; (quote = strchr(copy, '\''));)
        *quote = '"';

    json_auto_t *document = json_parse(copy);
    assert_int_equal(policy_parse(document, &policy, &fault, &err), 0);
    return policy;
}

static struct verdict decide_with(const char *text, const char *allowed_private,
                                  const char *address, struct flow_facts facts)
{
    AUTO_POLICY struct policy *policy = policy_of(text);
    struct cidr_list ranges;

    assert_true(cidr_parse_list(allowed_private, &ranges) && ipv4_parse(address, &facts.address));
    return decide(policy, &ranges, &facts);
}

static struct flow_facts tls(const char *name, const char *server_name, int port)
{
    struct flow_facts facts = {CONTENT_TLS, .port = port};

    FORMAT(facts.name.text, "%s", name);
    FORMAT(facts.server_name.text, "%s", server_name);
    return facts;
}

static bool allows_lookup(const char *policy, const char *name)
{
    struct flow_facts facts = {CONTENT_LOOKUP};

    assert_true(domain_parse(name, &facts.name));
    return decide_with(policy, "", "0.0.0.0", facts).allowed;
}

TEST(blocked_ranges_override_any_policy)
{
    for (const char *const *address =
             TEXTS("169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16",
                   "192.0.0.192", "127.0.0.53", "0.0.0.0", "10.0.0.1", "172.31.255.255",
                   "192.168.1.1", "192.0.0.2", "224.0.0.251", "255.255.255.255");
         *address; address++) {
        struct verdict verdict =
            decide_with(EVERYTHING, "", *address, tls("a.test", "a.test", 443));

        assert_false(verdict.allowed);
        assert_non_null(text_after(verdict.rule, "platform"));
        assert_false(
            decide_with(EVERYTHING, "", *address, (struct flow_facts){CONTENT_UDP, .port = 123})
                .allowed);
    }
    for (const char *const *address = TEXTS("172.32.0.0", "169.255.0.0", "11.0.0.0", PUBLIC);
         *address; address++)
        assert_true(decide_with(EVERYTHING, "", *address, tls("", "", 443)).allowed);
}

TEST(allow_private_only_lets_a_policy_allow_the_range)
{
    struct flow_facts facts = tls("", "", 443), host_facts = facts;

    host_facts.is_host_address = true;
    assert_true(decide_with(EVERYTHING, "10.1.0.0/16", "10.1.2.3", facts).allowed);
    assert_false(decide_with(EVERYTHING, "10.1.0.0/16", "10.2.0.0", facts).allowed);
    assert_false(decide_with(EVERYTHING, "10.1.0.0/16", "169.254.169.254", facts).allowed);
    assert_false(decide_with("{}", "10.1.0.0/16", "10.1.2.3", facts).allowed);
    assert_false(decide_with(EVERYTHING, "0.0.0.0/0", "192.0.0.2", facts).allowed);
    assert_false(decide_with(EVERYTHING, "", PUBLIC, host_facts).allowed);
    assert_true(decide_with(EVERYTHING, PUBLIC, PUBLIC, host_facts).allowed);
}

TEST(deny_overrides_allow_and_the_verdict_names_the_rule)
{
    const char *policy = "{'egress': {'allow': [{'domain': 'a.test'}],"
                         " 'deny': [{'ip': '::1'}, {'cidr': '203.0.113.0/28', 'ports': [8443]}]}}";

    assert_string_equal(decide_with(policy, "", PUBLIC, tls("a.test", "a.test", 443)).rule,
                        "egress.allow.0 (a.test)");
    assert_string_equal(decide_with(policy, "", PUBLIC, tls("a.test", "a.test", 8443)).rule,
                        "egress.deny.1 (203.0.113.0/28)");
}

TEST(only_a_name_that_could_be_allowed_is_looked_up)
{
    const char *wild = "{'egress': {'allow': [{'wildcard_domain': '*.A.test.', 'ports': [22]},"
                       " {'cidr': '203.0.113.0/24'}], 'deny': [{'domain': 'bad.a.test'}]}}";

    assert_true(allows_lookup(wild, "x.y.a.TEST."));
    for (const char *const *name = TEXTS("a.test", "xa.test", "x.a.test.b.test", "bad.a.test");
         *name; name++)
        assert_false(allows_lookup(wild, *name));
    assert_true(allows_lookup("{'egress': {'allow': [{'cidr': '0.0.0.0/0'}]}}", "any.test"));
}

TEST(names_claimed_by_the_guest_never_grant_access)
{
    const char *policy = "{'egress': {'allow': [{'domain': 'a.test', 'ports': [443, 22]},"
                         " {'domain': 'b.test'}]}}";
    struct flow_facts hidden = tls("a.test", "a.test", 443), opaque = tls("a.test", "", 22);

    assert_false(decide_with(policy, "", PUBLIC, tls("", "a.test", 443)).allowed);
    assert_false(decide_with(policy, "", PUBLIC, tls("a.test", "b.test", 443)).allowed);
    assert_false(decide_with(policy, "", PUBLIC, tls("a.test", "", 22)).allowed);
    hidden.has_encrypted_name = true;
    assert_true(decide_with(policy, "", PUBLIC, hidden).intercept);
    assert_false(decide_with(EVERYTHING, "", PUBLIC, hidden).intercept);
    hidden.has_encrypted_name = false;
    hidden.has_invalid_name = true;
    assert_false(decide_with(policy, "", PUBLIC, hidden).allowed);
    assert_true(decide_with(EVERYTHING, "", PUBLIC, hidden).allowed);
    opaque.content = CONTENT_OPAQUE;
    assert_true(decide_with(policy, "", PUBLIC, opaque).allowed);
    opaque.port = 443;
    assert_false(decide_with(policy, "", PUBLIC, opaque).allowed);
}

TEST(an_exemption_matches_the_name_that_was_looked_up)
{
    const char *policy = "{'egress': {'default_action': 'allow'}, 'tls_interception': 'on',"
                         " 'tls_interception_exemptions': [{'domain': 'a.test'}]}";

    assert_false(decide_with(policy, "", PUBLIC, tls("a.test", "a.test", 443)).intercept);
    assert_true(decide_with(policy, "", PUBLIC, tls("", "a.test", 443)).intercept);
    assert_true(decide_with(policy, "", PUBLIC, tls("a.test", "b.test", 443)).intercept);
}

TEST(a_path_cannot_escape_its_prefix)
{
    const struct credential_rule rule = {.path_prefix = "/v1"};

    for (const char *const *path = TEXTS("/v1", "/v1/", "/v1?a=/../b", "/v1/a%2Fb", "/v1/a..b");
         *path; path++)
        assert_true(credential_rule_matches_request(&rule, "GET", *path));
    for (const char *const *path =
             TEXTS("/", "/v10", "/V1", "//v1", "/v1/../a", "/v1/%2e%2E/a", "/v1/.%252e/a",
                   "/v1/a%2f..%2f..", "/v1/a\\..\\..", "/v1/..;/a", "/v1/%00/../..", "*");
         *path; path++)
        assert_false(credential_rule_matches_request(&rule, "GET", *path));
}

TEST(names_are_normalized_and_their_synthetic_address_is_stable)
{
    struct domain name;

    assert_true(domain_parse("BÜCHER.Example.", &name));
    assert_string_equal(name.text, "xn--bcher-kva.example");
    for (const char *const *text = TEXTS("", ".", "a..b", "a.b..", "a b", "192.0.2.1", "a\\.b");
         *text; text++)
        assert_false(domain_parse(*text, &name));
    /* Guests in stored snapshots have cached these addresses, so the hash must never change. */
    uint32_t reserved = synthetic_address_of("example.com");
    assert_string_equal(ipv4_format(reserved).text, "245.27.205.55");
    assert_string_equal(ipv4_format(synthetic_address_to_public(reserved)).text, "29.27.205.55");
    for (uint32_t block = 240; block < 248; block++) {
        reserved = IPV4(block, 1, 2, 3);
        assert_int_equal(synthetic_address_to_reserved(synthetic_address_to_public(reserved)),
                         reserved);
        assert_int_equal(synthetic_address_to_reserved(reserved), reserved);
    }
    assert_int_equal(synthetic_address_to_reserved(IPV4(203, 0, 113, 1)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocked_ranges_override_any_policy),
        cmocka_unit_test(allow_private_only_lets_a_policy_allow_the_range),
        cmocka_unit_test(deny_overrides_allow_and_the_verdict_names_the_rule),
        cmocka_unit_test(only_a_name_that_could_be_allowed_is_looked_up),
        cmocka_unit_test(names_claimed_by_the_guest_never_grant_access),
        cmocka_unit_test(an_exemption_matches_the_name_that_was_looked_up),
        cmocka_unit_test(a_path_cannot_escape_its_prefix),
        cmocka_unit_test(names_are_normalized_and_their_synthetic_address_is_stable),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
