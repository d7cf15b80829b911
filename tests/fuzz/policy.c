/*
 * A network policy in JSON; or else a host to allow, as `--allow` takes it.
 * Covers common/network/policy.c common/network/domain.c common/network/policy_shorthand.c
 * gateway/policy/decide.c
 */
#include "common/network/policy_shorthand.h"
#include "gateway/policy/decide.h"
#include "tests/fuzz/harness/fuzz.h"

void fuzz_set_up(void)
{
    SEED("{\"version\":\"v1\",\"egress\":{\"default_action\":\"allow\",\"precedence\":\"deny\","
         "\"allow\":[{\"cidr\":\"0.0.0.0/0\",\"ports\":[22,443]},{\"ip\":\"::1\"}],"
         "\"deny\":[{\"domain\":\"a.test\"},{\"wildcard_domain\":\"*.bücher.test\"}]}}");
    SEED("{\"egress\":{\"allow\":[{\"domain\":\"A.test.\"},{\"ip\":\"203.0.113.1\"}]},"
         "\"tls_interception\":\"on\",\"tls_interception_exemptions\":[{\"domain\":\"a.test\"}]}");
    SEED("{\"network_credential_rules\":[{\"rule_id\":\"r\",\"supported_http_methods\":[\"GET\"],"
         "\"destination\":{\"exact_host\":\"a.test\",\"port\":443,\"path_prefix\":\"/api\"},"
         "\"credential_header_bindings\":[{\"header_name\":\"A\",\"value\":\"b\"},"
         "{\"header_name\":\"B\",\"prefix\":\"Bearer \","
         "\"credential_reference_id\":\"00000000-0000-0000-0000-000000000000\"},"
         "{\"header_name\":\"C\",\"basic_user\":\"u\","
         "\"credential_reference_id\":\"00000000-0000-0000-0000-000000000000\"}]}]}");
    SEED("*.a.test:8443");
    SEED("203.0.113.0/24");
}

static bool allows(const struct policy *policy, struct flow_facts facts)
{
    struct verdict verdict = decide(policy, &(struct cidr_list){0}, &facts);

    assert(*verdict.rule);
    return verdict.allowed;
}

static void check_decisions(const struct policy *policy, enum content content)
{
    struct flow_facts facts = {content, {"a.test"}, IPV4(127, 0, 0, 1), 443};

    facts.server_name = facts.host = facts.name;
    assert(!allows(policy, facts));
    facts.address = IPV4(203, 0, 113, 1);
    assert(!allows(policy, facts) || policy->allows_by_default || policy->allow.count > 0);
    for (size_t i = 0; i < policy->deny.count && !policy->allow_beats_deny; i++) {
        const struct policy_rule *rule = policy->deny.items[i];

        facts.host = rule->domain;
        assert(rule->kind != RULE_DOMAIN || rule->ports || !allows(policy, facts));
    }
}

static void check_credential_rule(const struct credential_rule *rule)
{
    assert(!credential_rule_matches_request(rule, "GET", "/api/%2e%2e/x") || !rule->path_prefix ||
           text_equal(rule->path_prefix, "/"));
    for (size_t i = 0; i < rule->bindings.count; i++) {
        const struct header_binding *binding = rule->bindings.items[i];

        assert(!strpbrk(binding->header_name, "\r\n: "));
        assert(!strpbrk(binding->value ?: binding->prefix ?: "", "\r\n"));
    }
}

/* Returns whether it is a policy. */
static bool check_document(json_t *document)
{
    AUTO_POLICY struct policy *policy = NULL;
    AUTO_POLICY struct policy *gateways = NULL;
    struct policy_path fault;
    struct error err;

    if (policy_parse(document, &policy, &fault, &err) < 0) {
        assert(err.code == EINVAL);
        return false;
    }

    /* What the API accepts reaches the gateway as text. */
    AUTO_FREE char *text = json_serialize(document);
    json_auto_t *sent = json_parse(text);
    assert(policy_parse(sent, &gateways, &fault, &err) == 0);
    for (enum content content = CONTENT_UDP; content <= CONTENT_HTTPS; content++)
        check_decisions(gateways, content);
    for (size_t i = 0; i < gateways->credential_rules.count; i++)
        check_credential_rule(gateways->credential_rules.items[i]);
    return true;
}

void fuzz(struct bytes input)
{
    json_auto_t *document = json_parse_untrusted(input, JSON_ALLOW_NUL, NULL);
    json_auto_t *request = json_object();
    AUTO_FREE char *host = text_of(input);
    struct error err;

    if (document)
        check_document(document);
    else if (policy_shorthand_apply(TEXTS(host), NULL, request, &err) == 0)
        assert(check_document(json_object_get(request, "network_policy")));
}
