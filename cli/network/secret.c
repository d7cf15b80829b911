#include "cli/network/secret.h"

#include <ctype.h>
#include <string.h>

#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"

#define SECRETS_PATH "/credential-references"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct secret_options {
    struct list hosts;
    const char *header, *prefix, *basic_user;
};

int secret_find(const char *name, json_t **secret, struct error *err)
{
    json_auto_t *secrets = NULL;

    TRY(client_list(SECRETS_PATH, &secrets, err));
    for (size_t i = 0; i < json_array_size(secrets); i++) {
        if (text_equal(json_get_text(json_array_get(secrets, i), "name"), name)) {
            *secret = json_incref(json_array_get(secrets, i));
            return 0;
        }
    }
    return fail(err, ENOENT, "there is no secret %s; see berth secret --help", name);
}

static const char *id_of(const json_t *secret)
{
    return json_get_text(secret, "credential_reference_id");
}

/* Never from the command line, which other users can see. */
static int read_value(const char *name, json_t **value, struct error *err)
{
    AUTO_FREE char *prompt = xasprintf("Value of %s: ", name);
    AUTO_BUFFER struct buffer input = {0};
    char block[4096];

    if (isatty(STDIN_FILENO))
        buffer_printf(&input, "%s", getpass(prompt) ?: "");
    else
        for (size_t length;
             input.length < MIB(1) && (length = fread(block, 1, sizeof(block), stdin));)
            buffer_append(&input, block, length);
    if (text_after(input.data, BYTE_ORDER_MARK))
        buffer_consume(&input, strlen(BYTE_ORDER_MARK));
    while (input.length > 0 && isspace((unsigned char)input.data[input.length - 1]))
        input.length--;
    if (input.length == 0)
        return fail(err, EINVAL, "give the value of %s on standard input", name);
    *value = json_stringn(input.data, input.length);
    return *value ? 0 : fail(err, EINVAL, "the value of %s must be UTF-8", name);
}

static int set_secret(const char *name, const struct secret_options *given, struct error *err)
{
    json_auto_t *secret = NULL;
    json_t *value, *hosts = NULL;

    if (secret_find(name, &secret, err) < 0 && err->code != ENOENT)
        return failed(err);
    if (!secret && given->hosts.count == 0)
        usage_error("a new secret needs --host, for each host that may receive it");
    TRY(read_value(name, &value, err));
    for (size_t i = 0; i < given->hosts.count; i++)
        json_array_append_new(hosts = hosts ?: json_array(), json_text(given->hosts.items[i]));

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

int command_secret(int argc, char **argv, struct error *err)
{
    static struct secret_options given;
    const struct usage usage = {
        "berth secret set NAME [OPTIONS] | ls | rm NAME",
        "Stores secrets that sandboxes can use but not see: berth run --secret NAME.\n"
        "set reads the value from standard input, and rotates a secret that exists. Unless the\n"
        "options say otherwise, it is sent as 'Authorization: Bearer VALUE'.",
        1, 2};
    bool as_json = false;
    const struct option_row options[] = {
        {"host", 0, "NAME[:PORT]", "A host that may receive it; may be repeated",
         .values = &given.hosts},
        {"header", 0, "NAME", "Send it in this header", .value = &given.header},
        {"prefix", 0, "TEXT", "Put this before it", .value = &given.prefix},
        {"basic-user", 0, "USER", "Send it as this user's password, as git needs",
         .value = &given.basic_user},
        JSON_OPTION(as_json),
        {0},
    };
    const char *const *operands = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);

    if (text_equal(operands[0], "set") && operands[1])
        return set_secret(operands[1], &given, err);
    if (text_equal(operands[0], "rm") && operands[1])
        return delete_secret(operands[1], err);
    if (text_equal(operands[0], "ls") && !operands[1])
        return list_secrets(as_json, err);
    usage_error("the forms are: %s", usage.synopsis);
}
