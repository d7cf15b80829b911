/* The decision function. No packet is sent, so the metadata addresses are tested here. */
#include "gateway/policy/decide.h"

#include <string.h>

#include "lib/alloc.h"
#include "tests/unit/unit.h"

#define PUBLIC "203.0.113.10"
#define EVERYTHING "{'egress': {'default_action': 'allow', 'allow': [{'cidr': '0.0.0.0/0'}]}}"

/* In JSON with ' for ". */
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

static struct verdict ask(const char *text, const char *opened, const char *address,
                          struct question question)
{
    AUTO_POLICY struct policy *policy = policy_of(text);
    struct cidr_list ranges;

    assert_true(cidr_parse_list(opened, &ranges) && ipv4_parse(address, &question.address));
    return decide(policy, &ranges, &question);
}

static struct question tls(const char *name, const char *server_name, int port)
{
    struct question question = {CONTENT_TLS, .port = port};

    FORMAT(question.name.text, "%s", name);
    FORMAT(question.server_name.text, "%s", server_name);
    return question;
}

static bool may_look_up(const char *policy, const char *name)
{
    struct question question = {CONTENT_LOOKUP};

    assert_true(domain_parse(name, &question.name));
    return ask(policy, "", "0.0.0.0", question).allowed;
}

TEST(the_platform_blocks_come_before_any_policy)
{
    for (const char *const *address =
             TEXTS("169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16",
                   "192.0.0.192", "127.0.0.53", "0.0.0.0", "10.0.0.1", "172.31.255.255",
                   "192.168.1.1", "192.0.0.2", "224.0.0.251", "255.255.255.255");
         *address; address++) {
        struct verdict verdict = ask(EVERYTHING, "", *address, tls("a.test", "a.test", 443));

        assert_false(verdict.allowed);
        assert_non_null(text_after(verdict.rule, "platform"));
        assert_false(
            ask(EVERYTHING, "", *address, (struct question){CONTENT_UDP, .port = 123}).allowed);
    }
    for (const char *const *address = TEXTS("172.32.0.0", "169.255.0.0", "11.0.0.0", PUBLIC);
         *address; address++)
        assert_true(ask(EVERYTHING, "", *address, tls("", "", 443)).allowed);
}

TEST(the_operator_opens_a_range_for_policies_and_no_more)
{
    struct question question = tls("", "", 443), own = question;

    own.is_own_address = true;
    assert_true(ask(EVERYTHING, "10.1.0.0/16", "10.1.2.3", question).allowed);
    assert_false(ask(EVERYTHING, "10.1.0.0/16", "10.2.0.0", question).allowed);
    assert_false(ask(EVERYTHING, "10.1.0.0/16", "169.254.169.254", question).allowed);
    assert_false(ask("{}", "10.1.0.0/16", "10.1.2.3", question).allowed);
    assert_false(ask(EVERYTHING, "0.0.0.0/0", "192.0.0.2", question).allowed);
    assert_false(ask(EVERYTHING, "", PUBLIC, own).allowed);
    assert_true(ask(EVERYTHING, PUBLIC, PUBLIC, own).allowed);
}

TEST(deny_beats_allow_and_is_named)
{
    const char *policy = "{'egress': {'allow': [{'domain': 'a.test'}],"
                         " 'deny': [{'ip': '::1'}, {'cidr': '203.0.113.0/28', 'ports': [8443]}]}}";

    assert_string_equal(ask(policy, "", PUBLIC, tls("a.test", "a.test", 443)).rule,
                        "egress.allow.0 (a.test)");
    assert_string_equal(ask(policy, "", PUBLIC, tls("a.test", "a.test", 8443)).rule,
                        "egress.deny.1 (203.0.113.0/28)");
}

TEST(only_a_name_that_could_be_allowed_is_looked_up)
{
    const char *wild = "{'egress': {'allow': [{'wildcard_domain': '*.A.test.', 'ports': [22]},"
                       " {'cidr': '203.0.113.0/24'}], 'deny': [{'domain': 'bad.a.test'}]}}";

    assert_true(may_look_up(wild, "x.y.a.TEST."));
    for (const char *const *name = TEXTS("a.test", "xa.test", "x.a.test.b.test", "bad.a.test");
         *name; name++)
        assert_false(may_look_up(wild, *name));
    assert_true(may_look_up("{'egress': {'allow': [{'cidr': '0.0.0.0/0'}]}}", "any.test"));
}

TEST(what_the_guest_says_never_grants)
{
    const char *policy = "{'egress': {'allow': [{'domain': 'a.test', 'ports': [443, 22]},"
                         " {'domain': 'b.test'}]}}";
    struct question hidden = tls("a.test", "a.test", 443), opaque = tls("a.test", "", 22);

    assert_false(ask(policy, "", PUBLIC, tls("", "a.test", 443)).allowed);
    assert_false(ask(policy, "", PUBLIC, tls("a.test", "b.test", 443)).allowed);
    assert_false(ask(policy, "", PUBLIC, tls("a.test", "", 22)).allowed);
    hidden.hides_name = true;
    assert_false(ask(policy, "", PUBLIC, hidden).allowed);
    assert_true(ask(EVERYTHING, "", PUBLIC, hidden).allowed);
    opaque.content = CONTENT_OPAQUE;
    assert_true(ask(policy, "", PUBLIC, opaque).allowed);
    opaque.port = 443;
    assert_false(ask(policy, "", PUBLIC, opaque).allowed);
}

TEST(an_exemption_goes_by_the_name_that_was_looked_up)
{
    const char *policy = "{'egress': {'default_action': 'allow'}, 'tls_interception': 'on',"
                         " 'tls_interception_exemptions': [{'domain': 'a.test'}]}";

    assert_false(ask(policy, "", PUBLIC, tls("a.test", "a.test", 443)).intercept);
    assert_true(ask(policy, "", PUBLIC, tls("", "a.test", 443)).intercept);
    assert_true(ask(policy, "", PUBLIC, tls("a.test", "b.test", 443)).intercept);
}

TEST(a_path_prefix_cannot_be_climbed_out_of)
{
    const struct credential_rule rule = {.path_prefix = "/v1"};

    for (const char *const *path = TEXTS("/v1", "/v1/", "/v1?a=/../b", "/v1/a%2Fb", "/v1/a..b");
         *path; path++)
        assert_true(credential_rule_covers(&rule, "GET", *path));
    for (const char *const *path =
             TEXTS("/", "/v10", "/V1", "//v1", "/v1/../a", "/v1/%2e%2E/a", "/v1/.%252e/a",
                   "/v1/a%2f..%2f..", "/v1/a\\..\\..", "/v1/..;/a", "/v1/%00/../..", "*");
         *path; path++)
        assert_false(credential_rule_covers(&rule, "GET", *path));
}

TEST(names_have_one_spelling_and_one_address)
{
    struct domain name;

    assert_true(domain_parse("BÜCHER.Example.", &name));
    assert_string_equal(name.text, "xn--bcher-kva.example");
    for (const char *const *text = TEXTS("", ".", "a..b", "a.b..", "a b", "192.0.2.1", "a\\.b");
         *text; text++)
        assert_false(domain_parse(*text, &name));
    /* Snapshots hold these. */
    assert_string_equal(ipv4_format(domain_address("example.com")).text, "245.27.205.55");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_platform_blocks_come_before_any_policy),
        cmocka_unit_test(the_operator_opens_a_range_for_policies_and_no_more),
        cmocka_unit_test(deny_beats_allow_and_is_named),
        cmocka_unit_test(only_a_name_that_could_be_allowed_is_looked_up),
        cmocka_unit_test(what_the_guest_says_never_grants),
        cmocka_unit_test(an_exemption_goes_by_the_name_that_was_looked_up),
        cmocka_unit_test(a_path_prefix_cannot_be_climbed_out_of),
        cmocka_unit_test(names_have_one_spelling_and_one_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
