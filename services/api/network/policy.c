#include "services/api/network/policy.h"

#include "common/network/policy.h"
#include "common/network/policy_edit.h"
#include "common/network/policy_shorthand.h"
#include "common/security/proxy_password.h"
#include "db/credentials.h"
#include "db/sandboxes.h"
#include "lib/digest.h"
#include "services/api/network/credentials.h"
#include "services/api/network/host_lists.h"

/* Refuses `field` unless the binding's credential exists, and may be sent to the rule's host. */
static int check_binding(struct request *request, const struct credential_rule *rule,
                         const struct header_binding *binding, const char *field, struct error *err)
{
    AUTO_ROWS struct credential_host_row *rows = NULL;
    AUTO_LIST struct list hosts = {0};

    if (binding->value)
        return 0;
    TRY(db_credential_list_hosts(request->org_id.text, binding->credential_id, &rows, err));
    if (!rows)
        return refuse_field(request, err, field, "there is no credential %s",
                            binding->credential_id);
    for (size_t i = 0; i < db_row_count(rows); i++)
        list_add(&hosts, rows[i].host);
    if (credential_rule_matches_hosts(rule, list_array(&hosts)))
        return 0;

    AUTO_FREE char *host = domain_pattern_format(&rule->host);
    return refuse_field(request, err, field, "%s:%d is not among the hosts of credential %s", host,
                        rule->port, rows->name);
}

/* Replaces the proxy's password in the document with its encrypted form, or checks that form. */
static int seal_proxy_password(const struct input *document, struct policy *policy,
                               struct error *err)
{
    json_t *object = json_object_get(document->object, "egress_proxy");
    const char *org_id = document->request->org_id.text, *given = policy->sealed_proxy_password;
    struct error reason;

    if (*policy->proxy.password) {
        AUTO_FREE char *sealed = proxy_password_seal(&policy->proxy, org_id);

        json_object_set_new(object, "sealed_password", json_string(sealed));
    } else if (given && proxy_password_open(&policy->proxy, org_id, given, &reason) < 0) {
        return input_refuse(document, "egress_proxy.sealed_password", err,
                            "was not made for this proxy; give password instead");
    }
    json_object_del(object, "password");
    return 0;
}

/* Sets `document` to the field, and parses it into `*policy` unless it is absent. */
static int read_document(const struct input *input, const char *name, struct input *document,
                         struct policy **policy, struct error *err)
{
    struct policy_path fault;
    struct error reason;

    TRY(input_object(input, name, document, err));
    if (!document->object)
        return 0;
    if (json_dumpb(document->object, NULL, 0, JSON_COMPACT) > MAX_POLICY_SIZE)
        return input_refuse(input, name, err, "must be at most %ld bytes", MAX_POLICY_SIZE);
    if (policy_parse(document->object, policy, &fault, &reason) < 0)
        return input_refuse(document, fault.field, err, "%s", reason.message);
    return 0;
}

int input_expected_policy(const struct input *input, const char *name, struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    struct input document;

    TRY(read_document(input, name, &document, &policy, err));
    /* No stored policy has one, and the operation must not store it either. */
    if (policy && *policy->proxy.password)
        return input_refuse(&document, "egress_proxy.password", err,
                            "cannot be given here; give the policy as it was read");
    return 0;
}

int input_network_policy(const struct input *input, const char *name, struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    struct input document;
    char field[320];

    TRY(read_document(input, name, &document, &policy, err));
    if (!policy)
        return 0;
    for (size_t i = 0; i < policy->credential_rules.count; i++) {
        const struct credential_rule *rule = policy->credential_rules.items[i];

        for (size_t j = 0; j < rule->bindings.count; j++) {
            FORMAT(field,
                   "%snetwork_credential_rules.%zu.credential_header_bindings.%zu"
                   ".credential_reference_id",
                   document.prefix, i, j);
            TRY(check_binding(input->request, rule, rule->bindings.items[j], field, err));
        }
    }
    return seal_proxy_password(&document, policy, err);
}

static int read_secrets(const struct input *body, json_t *secrets, struct error *err)
{
    struct input names;

    TRY(input_items(body, "secrets", MAX_CREDENTIAL_RULES, &names, err));
    for (int i = 0; i < input_count(&names); i++) {
        const char *name = NULL;
        json_t *secret = NULL;

        TRY(input_text(&names, DECIMAL(i), FIELD_REQUIRED, MAX_CREDENTIAL_NAME_LENGTH, &name, err));
        TRY(credential_find(body->request, name, &secret, err));
        json_array_append_new(secrets, secret);
    }
    return 0;
}

int input_apply_policy_shorthand(const struct input *body, struct error *err)
{
    AUTO_OWNING_LIST struct list hosts = {0};
    json_auto_t *secrets = json_array();

    if (!input_get(body, "allow") && !input_get(body, "secrets"))
        return 0;
    if (input_get(body, "network_policy"))
        return input_refuse(body, "network_policy", err, "cannot be given with allow or secrets");
    if (input_get(body, "allow"))
        TRY(input_hosts(body, "allow", &hosts, err));
    TRY(read_secrets(body, secrets, err));
    if (!input_get(body, "env"))
        json_object_set_new(body->object, "env", json_object());
    return policy_shorthand_apply(list_array(&hosts), secrets, body->object, err);
}

int network_policy_get(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    AUTO_ROWS struct sandbox_policy_row *row = NULL;
    char etag[40];

    TRY(db_sandbox_get_network_policy(request->org_id.text, id, &row, err));
    if (!row)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
    if (!row->network_policy)
        return refuse(request, err, NOT_FOUND, "%s has no network policy, so nothing gets out", id);
    FORMAT(etag, "\"%.32s\"", digest_of_text(row->network_policy).text);
    http_set_header(request->http, "ETag", etag);
    return reply_json(request, 200, json_parse(row->network_policy));
}
