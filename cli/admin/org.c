/* `berth node`, `berth org` and `berth key`, which take an operator's key. */
#include <string.h>

#include "cli/client/client.h"
#include "cli/client/node.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/service/settings.h"

#define NO_LIMIT "none"

struct limit {
    const char *flag, *member, *help;
    const char *value;
};

static bool operands_match(const char *const *operands, const char *verb, size_t count)
{
    return text_equal(operands[0], verb) && array_length(operands) == count;
}

static int client_call_on(const char *method, const char *collection, const char *name,
                          json_t *body, struct error *err)
{
    AUTO_FREE char *escaped = client_escape(name);

    return client_call((struct api_request){method, API_PATH("%s/%s", collection, escaped), body},
                       err);
}

int command_node(int argc, char **argv, struct error *err)
{
    static const struct column columns[] = {
        {"NAME", "id"},
        {"STATE", "state"},
        {"SANDBOXES", "sandboxes"},
        {"WARM", "warm_vms"},
        {"VCPUS", "used.vcpu"},
        {"OF", "capacity.vcpu"},
        {"MIB", "used.memory_mib"},
        {"OF", "capacity.memory_mib"},
        {"RUNTIME", "runtime"},
        {"ACCELERATOR", "accelerator"},
        {"FAULT", "fault"},
        {0},
    };
    const struct usage usage = {
        "berth node ls | drain NAME | close NAME | open NAME | rm NAME",
        "drain moves a node's sandboxes to other nodes, with their processes alive, and close "
        "only\n"
        "suspends them; it then gets no more until open. rm forgets a node that is gone for good.",
        1, 2};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION(as_json), {0}};
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);

    if (operands_match(operands, "ls", 1))
        return table_list("/nodes", columns, as_json, err);
    if (operands_match(operands, "rm", 2))
        return client_call_on("DELETE", "/nodes", operands[1], NULL, err);
    for (const char *const *verb = TEXTS("drain", "close", "open"); *verb; verb++)
        if (operands_match(operands, *verb, 2))
            return node_run_action(operands[1], *verb, err);
    usage_error("the forms are: %s", usage.synopsis);
}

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

int command_org(int argc, char **argv, struct error *err)
{
    static const struct column columns[] = {
        {"NAME", "name"},
        {"SANDBOXES", "used.sandboxes"},
        {"OF", "limits.sandboxes"},
        {"VCPUS", "used.vcpu"},
        {"OF", "limits.vcpu"},
        {"MIB", "used.memory_mib"},
        {"OF", "limits.memory_mib"},
        {"RATE", "limits.requests_per_second"},
        {"ID", "id"},
        {0},
    };
    static struct limit limits[] = {
        {"sandboxes", "sandboxes", "Most sandboxes that it may have, in any state"},
        {"vcpu", "vcpu", "Most vCPUs of its running and paused sandboxes"},
        {"memory-mib", "memory_mib", "Most memory of those"},
        {"stored-gib", "stored_gib", "Most object storage of its snapshots"},
        {"rate", "requests_per_second", "Most requests a second, to each replica of the API"},
    };
    const struct usage usage = {"berth org ls | create NAME [OPTIONS] | set NAME [OPTIONS]",
                                "Lists and makes organizations, and sets their limits.", 1, 2};
    bool as_json = false;
    struct option_row options[COUNT(limits) + 2] = {JSON_OPTION(as_json)};

    for (size_t i = 0; i < COUNT(limits); i++)
        options[i + 1] = (struct option_row){limits[i].flag, 0, "N|" NO_LIMIT, limits[i].help,
                                             .value = &limits[i].value};

    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
    if (operands_match(operands, "ls", 1))
        return table_list("/orgs", columns, as_json, err);
    if (operands_match(operands, "create", 2))
        return create_org(operands[1], limits_to_json(limits, COUNT(limits)), err);
    if (operands_match(operands, "set", 2))
        return client_call_on("PATCH", "/orgs", operands[1], limits_to_json(limits, COUNT(limits)),
                              err);
    usage_error("the forms are: %s", usage.synopsis);
}

static int create_key(json_t *body, struct error *err)
{
    json_auto_t *reply = NULL;

    TRY(client_call((struct api_request){"POST", "/api-keys", body, .reply = &reply}, err));
    puts(json_get_text(reply, "secret"));
    return 0;
}

int command_key(int argc, char **argv, struct error *err)
{
    static const struct column columns[] = {
        {"ID", "id"},
        {"NAME", "name"},
        {"ORGANIZATION", "org_name"},
        {"OPERATOR", "operator"},
        {"CREATED", "created_at"},
        {0},
    };
    const struct usage usage = {
        "berth key ls | create NAME [OPTIONS] | rm ID",
        "Lists, makes and revokes API keys. create prints the key, which is never shown again.", 1,
        2};
    bool as_json = false, is_operator = false;
    const char *org = NULL;
    const struct option_row options[] = {
        {"org", 0, "NAME", "Its organization; yours by default", .value = &org},
        {"operator", .flag = &is_operator, .help = "Let it manage nodes, organizations and keys"},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);

    if (operands_match(operands, "ls", 1))
        return table_list("/api-keys", columns, as_json, err);
    if (operands_match(operands, "rm", 2))
        return client_call_on("DELETE", "/api-keys", operands[1], NULL, err);
    if (operands_match(operands, "create", 2))
        return create_key(json_pack("{s:o,s:o,s:b}", "name", json_text(operands[1]), "org",
                                    json_text(org), "operator", is_operator),
                          err);
    usage_error("the forms are: %s", usage.synopsis);
}
