/* `berth key`: lists, creates and revokes API keys. It needs an operator's key. */
#include "cli/client/client.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/id.h"
#include "lib/text.h"

static int create_key(json_t *body, struct error *err)
{
    json_auto_t *reply = NULL;

    TRY(client_call((struct api_request){"POST", "/api-keys", body, .reply = &reply}, err));
    puts(json_get_text(reply, "secret"));
    return 0;
}

static int revoke_key(const char *id, struct error *err)
{
    if (!id_is_valid(id, "key_"))
        usage_error("'%s' is not the id of a key; see berth key ls", id);
    return client_call_on("DELETE", "/api-keys", id, NULL, err);
}

int command_key(struct invocation *invocation, struct error *err)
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
        "Lists, creates and revokes API keys. create prints the key, which is never shown again.",
        .min_operands = 1, .max_operands = 2, .verbs = TEXTS("ls", "create", "rm")};
    bool as_json = false, is_operator = false;
    const char *org = NULL;
    const struct option_row options[] = {
        {"org", 0, "NAME", "The key's organization; yours by default", .value = &org,
         .verbs = TEXTS("create")},
        {"operator", .flag = &is_operator,
         .help = "Allow the key to manage nodes, organizations and keys", .verbs = TEXTS("create")},
        JSON_OPTION_FOR(as_json, "ls"),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);

    if (operands_match(operands, "ls", 1))
        return table_list("/api-keys", columns, as_json, err);
    if (operands_match(operands, "rm", 2))
        return revoke_key(operands[1], err);
    if (operands_match(operands, "create", 2))
        return create_key(json_pack("{s:o,s:o,s:b}", "name", json_text(operands[1]), "org",
                                    json_text(org), "operator", is_operator),
                          err);
    usage_error("wrong number of arguments; usage: %s", usage.synopsis);
}
