#include "gateway/secrets/credentials.h"

#include <string.h>

#include "bus/bus.h"
#include "common/security/credential_cipher.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/text.h"

#define RETRY_INTERVAL SECONDS(1)
/* The API publishes a rotated credential at once. This bounds the delay if that event is lost. */
#define REFRESH_INTERVAL SECONDS(30)
#define ARRIVAL_TIMEOUT SECONDS(15)

/*
 * Lists the header bindings that refer to a credential, from the rules that match `facts`, or from
 * all rules if `facts` is NULL.
 */
static void list_bindings(const struct policy *policy, const struct flow_facts *facts,
                          struct list *bindings)
{
    for (size_t i = 0; policy && i < policy->credential_rules.count; i++) {
        const struct credential_rule *rule = policy->credential_rules.items[i];

        for (size_t j = 0; j < rule->bindings.count; j++)
            if (((struct header_binding *)rule->bindings.items[j])->credential_id &&
                (!facts || credential_rule_matches_flow(rule, facts)))
                list_add(bindings, rule->bindings.items[j]);
    }
}

static bool is_used(const struct sandbox *sandbox, const char *credential_id)
{
    AUTO_LIST struct list bindings = {0};

    list_bindings(sandbox->policy, NULL, &bindings);
    for (size_t i = 0; i < bindings.count; i++)
        if (text_equal(((struct header_binding *)bindings.items[i])->credential_id, credential_id))
            return true;
    return false;
}

static bool any_is_missing(const struct sandbox *sandbox, const struct flow_facts *facts)
{
    AUTO_LIST struct list bindings = {0};

    list_bindings(sandbox->policy, facts, &bindings);
    for (size_t i = 0; i < bindings.count; i++)
        if (!map_get(&sandbox->credentials,
                     ((struct header_binding *)bindings.items[i])->credential_id))
            return true;
    return false;
}

int64_t credentials_refresh(struct sandbox *sandbox)
{
    if (!sandbox->policy || sandbox->policy->credential_rules.count == 0)
        return NO_DEADLINE;
    bus_publish((struct publication){CREDENTIAL_WANTED, sandbox->id.text,
                                     .body = MESSAGE(network_query, sandbox->id.text)});
    return deadline_in(any_is_missing(sandbox, NULL) ? RETRY_INTERVAL : REFRESH_INTERVAL);
}

int credentials_receive(struct sandbox *sandbox, const struct sealed_credential *sealed,
                        struct error *err)
{
    const char *id = sealed->credential_id;
    const struct credential *known = map_get(&sandbox->credentials, id);
    AUTO_RECORD const struct credential *credential = NULL;

    TRY(credential_decrypt((struct cipher_scope){SETTING_GATEWAY_KEY, sandbox->id.text, id},
                           sealed->sealed, &credential, err));
    if (is_used(sandbox, id) && (!known || known->version < credential->version))
        record_free(map_put(&sandbox->credentials, id, (void *)TAKE(credential)));
    condition_broadcast(&sandbox->credential_arrived);
    return 0;
}

void credentials_remove_unused(struct sandbox *sandbox)
{
    struct map *credentials = &sandbox->credentials;

    for (size_t i = credentials->count; i-- > 0;) {
        struct id id = id_copy(credentials->entries[i].key);

        if (!is_used(sandbox, id.text))
            record_free(map_remove(credentials, id.text));
    }
    if (credentials->count == 0)
        map_done(credentials);
}

/*
 * Returns the header's value, which the caller frees. Adds each form of the secret to `redactor`.
 */
static char *format_header_value(const struct header_binding *binding, const char *secret,
                                 struct redactor *redactor)
{
    redactor_add(redactor, secret);
    if (!binding->basic_user)
        return xasprintf("%s%s", binding->prefix ?: "", secret);

    AUTO_FREE char *token = base64_basic_token(binding->basic_user, secret);
    redactor_add(redactor, token);
    return xasprintf("Basic %s", token);
}

void credentials_remove_overrides(struct http_message *request)
{
    for (const char *const *name = TEXTS("X-HTTP-Method-Override", "X-HTTP-Method",
                                         "X-Method-Override", "X-Original-URL", "X-Rewrite-URL");
         *name; name++)
        http_message_set_header(request, *name, NULL);
}

static int apply_rule(struct flow *flow, const struct credential_rule *rule,
                      struct http_message *request, struct redactor *redactor, struct error *err)
{
    bool matches =
        !credential_rule_is_overridden(flow->sandbox->policy, rule, &flow->facts) &&
        credential_rule_matches_request(rule, llhttp_method_name(request->method), request->target);

    for (size_t i = 0; i < rule->bindings.count; i++) {
        const struct header_binding *binding = rule->bindings.items[i];
        const struct credential *credential =
            binding->value ? NULL : map_get(&flow->sandbox->credentials, binding->credential_id);
        AUTO_FREE char *value = credential
                                    ? format_header_value(binding, credential->value, redactor)
                                    : xstrdup(binding->value);

        if (matches && credential && !credential_rule_matches_hosts(rule, credential->hosts))
            return flow_deny(flow, "the hosts of the credential", err);
        if (matches)
            http_message_set_header(request, binding->header_name, value);
    }
    if (!matches)
        return 0;
    free(flow->credential_rule);
    flow->credential_rule = xstrdup(rule->id);
    if (rule->methods || rule->path_prefix)
        credentials_remove_overrides(request);
    return 0;
}

void credentials_wait(struct flow *flow)
{
    int64_t deadline = deadline_in(ARRIVAL_TIMEOUT);

    while (any_is_missing(flow->sandbox, &flow->facts) &&
           condition_wait(&flow->sandbox->credential_arrived, deadline) == 0)
        continue;
}

int credentials_apply(struct flow *flow, struct http_message *request, struct redactor *redactor,
                      struct error *err)
{
    const struct sandbox *sandbox = flow->sandbox;

    if (flow->canceled)
        return flow_fail_canceled(err);
    if (any_is_missing(sandbox, &flow->facts))
        return fail(err, ETIMEDOUT, "the gateway could not get the credential from the API");

    /* Apply the rules in reverse, so that the first rule that sets a header wins. */
    const struct list *rules = &sandbox->policy->credential_rules;
    for (size_t i = rules->count; i-- > 0;)
        if (credential_rule_matches_flow(rules->items[i], &flow->facts))
            TRY(apply_rule(flow, rules->items[i], request, redactor, err));
    return 0;
}
