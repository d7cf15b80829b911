/* `berth secret`: stores, lists and deletes secrets, which the API calls credential references. */
#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/table.h"
#include "cli/commands.h"

struct secret_options {
    struct list hosts;
    const char *header, *prefix, *basic_user;
};

static const char *id_of(const json_t *secret)
{
    return json_get_text(secret, "credential_reference_id");
}

static int set_secret(const char *name, const struct secret_options *given, struct error *err)
{
    json_auto_t *secret = NULL;
    json_t *value, *hosts = NULL;

    if (secret_find(name, &secret, err) < 0 && err->code != ENOENT)
        return failed(err);
    if (!secret && given->hosts.count == 0)
        usage_error("a new secret needs --host, for each host that may receive it");
    TRY(read_secret_value(name, &value, err));
    if (given->hosts.count > 0)
        hosts = json_array();
    for (size_t i = 0; i < given->hosts.count; i++)
        json_array_append_new(hosts, json_text(given->hosts.items[i]));

    json_t *body = json_pack("{s:o,s:o*,s:o,s:o,s:o}", "value", value, "hosts", hosts,
                             "header_name", json_text(given->header), "prefix",
                             json_text(given->prefix), "basic_user", json_text(given->basic_user));
    if (secret)
        return client_call(
            (struct api_request){"PUT", API_PATH(SECRETS_PATH "/%s", id_of(secret)), body}, err);
    json_object_set_new(body, "name", json_text(name));
    return client_call((struct api_request){"POST", SECRETS_PATH, body}, err);
}

static int list_secrets(bool as_json, struct error *err)
{
    static const struct column columns[] = {
        {"NAME", "name"},
        {"HOSTS", "hosts"},
        {"HEADER", "header_name"},
        {"UPDATED", "updated_at"},
        {"ID", "credential_reference_id"},
        {0},
    };

    return table_list(SECRETS_PATH, columns, as_json, err);
}

static int delete_secret(const char *name, struct error *err)
{
    json_auto_t *secret = NULL;

    TRY(secret_find(name, &secret, err));
    return client_call((struct api_request){"DELETE", API_PATH(SECRETS_PATH "/%s", id_of(secret))},
                       err);
}

int command_secret(struct invocation *invocation, struct error *err)
{
    static struct secret_options given;
    const struct usage usage = {
        "berth secret set NAME [OPTIONS] | ls | rm NAME",
        "Stores secrets that sandboxes can use but not see, as in berth run --secret NAME.\n"
        "set reads the value from standard input, and replaces the value of an existing secret.\n"
        "By default a secret is sent as 'Authorization: Bearer VALUE'.",
        .min_operands = 1, .max_operands = 2, .verbs = TEXTS("ls", "set", "rm")};
    bool as_json = false;
    const struct option_row options[] = {
        {"host", 0, "NAME[:PORT]", "A host that may receive the secret; may be repeated",
         .values = &given.hosts, .verbs = TEXTS("set")},
        {"header", 0, "NAME", "Send the secret in this header", .value = &given.header,
         .verbs = TEXTS("set")},
        {"prefix", 0, "TEXT", "Put this text before the value", .value = &given.prefix,
         .if_empty = "none", .verbs = TEXTS("set")},
        {"basic-user", 0, "USER", "Send the secret as this user's password, as git needs",
         .value = &given.basic_user, .verbs = TEXTS("set")},
        JSON_OPTION_FOR(as_json, "ls"),
        {0},
    };
    const char *const *operands = command_parse(invocation, &usage, options);

    if (operands_match(operands, "set", 2))
        return set_secret(operands[1], &given, err);
    if (operands_match(operands, "rm", 2))
        return delete_secret(operands[1], err);
    if (operands_match(operands, "ls", 1))
        return list_secrets(as_json, err);
    usage_error("wrong number of arguments; usage: %s", usage.synopsis);
}
