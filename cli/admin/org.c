/*
 * `berth org`: lists and creates organizations, and sets their limits. It needs an operator's key.
 */
#include "cli/client/client.h"
#include "cli/client/table.h"
#include "cli/commands.h"

#define NO_LIMIT "none"

struct limit {
    const char *flag, *member, *help;
    const char *value;
};

static json_t *limits_to_json(const struct limit *limits, size_t count)
{
    json_t *body = json_object();

    for (const struct limit *limit = limits; limit < limits + count; limit++) {
        int64_t number;

        if (text_equal(limit->value, NO_LIMIT))
            json_object_set_new(body, limit->member, json_null());
        else if (text_to_integer(limit->value, 0, INT32_MAX, &number))
            json_object_set_new(body, limit->member, json_integer(number));
        else if (limit->value)
            usage_error("--%s must be a whole number or " NO_LIMIT ", not '%s'", limit->flag,
                        limit->value);
    }
    return json_pack("{s:o}", "limits", body);
}

static int create_org(const char *name, json_t *body, struct error *err)
{
    json_auto_t *org = NULL;

    json_object_set_new(body, "name", json_text(name));
    TRY(client_call((struct api_request){"POST", "/orgs", body, .reply = &org}, err));
    puts(json_get_text(org, "id"));
    return 0;
}

static int set_limits(const char *name, json_t *body, struct error *err)
{
    if (json_object_size(json_object_get(body, "limits")) == 0)
        usage_error("no option says what to change; see berth org --help");
    return client_call_on("PATCH", "/orgs", name, body, err);
}

int command_org(struct invocation *invocation, struct error *err)
{
    static const struct column columns[] = {
        {"NAME", "name"},
        {"SANDBOXES", "used.sandboxes"},
        {"OF", "limits.sandboxes"},
        {"VCPUS", "used.vcpu"},
        {"OF", "limits.vcpu"},
        {"MIB", "used.memory_mib"},
        {"OF", "limits.memory_mib"},
        {"MAX-STORED-GIB", "limits.stored_gib"},
        {"RATE", "limits.requests_per_second"},
        {"ID", "id"},
        {0},
    };
    static struct limit limits[] = {
        {"sandboxes", "sandboxes", "Maximum number of sandboxes, in any state"},
        {"vcpu", "vcpu", "Maximum total vCPUs of running and paused sandboxes"},
        {"memory-mib", "memory_mib", "Maximum total memory of running and paused sandboxes"},
        {"stored-gib", "stored_gib", "Maximum object storage for snapshots"},
        {"rate", "requests_per_second", "Maximum requests per second to each replica of the API"},
    };
    const struct usage usage = {"berth org ls | create NAME [OPTIONS] | set NAME [OPTIONS]",
                                "Lists and creates organizations, and sets their limits.",
                                .min_operands = 1, .max_operands = 2,
                                .verbs = TEXTS("ls", "create", "set")};
    const char *const *limit_verbs = TEXTS("create", "set");
    bool as_json = false;
    struct option_row options[COUNT(limits) + 2] = {JSON_OPTION_FOR(as_json, "ls")};

    for (size_t i = 0; i < COUNT(limits); i++)
        options[i + 1] = (struct option_row){
            limits[i].flag,      0, "N|" NO_LIMIT, limits[i].help, .value = &limits[i].value,
            .verbs = limit_verbs};

    const char *const *operands = command_parse(invocation, &usage, options);
    if (operands_match(operands, "ls", 1))
        return table_list("/orgs", columns, as_json, err);
    if (operands_match(operands, "create", 2))
        return create_org(operands[1], limits_to_json(limits, COUNT(limits)), err);
    if (operands_match(operands, "set", 2))
        return set_limits(operands[1], limits_to_json(limits, COUNT(limits)), err);
    usage_error("wrong number of arguments; usage: %s", usage.synopsis);
}
