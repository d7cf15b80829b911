#include "services/api/network/policy.h"

#include "common/network/policy.h"
#include "lib/alloc.h"
#include "lib/digest.h"

/* It travels in every event about its sandbox. */
#define MAX_POLICY_SIZE KIB(128)

static int check_binding(struct request *request, const struct credential_rule *rule,
                         const struct header_binding *binding, const char *field, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;
    AUTO_LIST struct list hosts = {0};
    int count;

    if (binding->value)
        return 0;
    TRY(count = untyped_query(NULL, &rows, err,
                              "SELECT name, jsonb_array_elements_text(hosts) host FROM credentials"
                              " WHERE id = $1 AND org_id = $2",
                              binding->credential_id, request->org_id.text));
    if (count == 0)
        return refuse_field(request, err, field, "there is no credential %s",
                            binding->credential_id);
    for (int row = 0; row < count; row++)
        list_add(&hosts, untyped_text(rows, row, "host"));
    if (!credential_rule_matches_hosts(rule, list_array(&hosts)))
        return refuse_field(request, err, field, "%s:%d is not among the hosts of credential %s",
                            rule->host.text, rule->port, untyped_text(rows, 0, "name"));
    return 0;
}

int input_network_policy(const struct input *input, const char *name, struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    struct policy_path fault;
    struct input document;
    struct error reason;
    char field[320];

    TRY(input_object(input, name, &document, err));
    if (!document.object)
        return 0;
    if (json_dumpb(document.object, NULL, 0, JSON_COMPACT) > MAX_POLICY_SIZE)
        return input_refuse(input, name, err, "must be at most %ld bytes", MAX_POLICY_SIZE);
    if (policy_parse(document.object, &policy, &fault, &reason) < 0)
        return input_refuse(&document, fault.field, err, "%s", reason.message);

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
    return 0;
}

int network_policy_get(struct request *request, struct error *err)
{
    struct id id = id_copy(request_parameter(request, "sandbox_id"));
    AUTO_RESULT PGresult *row = NULL;
    char tag[40];
    int found = untyped_query(NULL, &row, err,
                              "SELECT network_policy FROM sandboxes"
                              " WHERE id = $1 AND org_id = $2 AND state <> 'deleted'",
                              id.text, request->org_id.text);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no sandbox %s", id.text);

    const char *policy = untyped_text(row, 0, "network_policy");
    if (!policy)
        return refuse(request, err, NOT_FOUND, "%s has no network policy, so nothing gets out",
                      id.text);
    http_set_header(request->http, "ETag", FORMAT(tag, "\"%.32s\"", digest_of_text(policy).text));
    return reply_json(request, 200, json_parse(policy));
}
