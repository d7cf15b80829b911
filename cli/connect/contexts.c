/* `berth login`, `logout` and `context`: remember the addresses and keys of remote stacks. */
#include <string.h>

#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/client/profile.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/net/socket.h"
#include "lib/regular_expression.h"

#define MAX_NAME_LENGTH 253

static int make_current(json_t *file, const char *name, struct error *err)
{
    json_object_set_new(file, "current", json_string(name));
    TRY(profile_save_contexts(file, err));
    printf("The current context is %s\n", name);
    for (const char *const *variable =
             TEXTS("BERTH_CONTEXT", "BERTH_URL", "BERTH_STATE", "BERTH_TOKEN");
         *variable; variable++)
        if (*(getenv(*variable) ?: ""))
            fprintf(stderr, "berth: %s overrides it in this shell; unset that\n", *variable);
    return 0;
}

/* Returns the URL with a scheme and with no final slash. The caller frees it. */
static char *normalize_url(const char *given)
{
    char *url = xasprintf("%s%s", strstr(given, "://") ? "" : "https://", given);
    const char *rest = text_after(url, "https://") ?: text_after(url, "http://");

    if (!text_made_of(rest, LETTERS DIGITS "._-:[]/~%", SIZE_MAX) || *rest == '/')
        usage_error("give the API's address, such as https://api.example.com, with no key in it");
    for (size_t length = strlen(url); url[length - 1] == '/';)
        url[--length] = '\0';
    return url;
}

/* `host` may have a port. */
static bool is_loopback(const char *host)
{
    struct address address;
    struct error err;

    if (address_parse(&address, host, 0, &err) == 0)
        return address_is_loopback(&address);
    return text_matches(host, "(^|\\.)localhost(:[0-9]+)?$");
}

int command_login(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {"berth login [OPTIONS] URL",
                                "Checks an API key for the Berth at URL, saves both as a context, "
                                "and makes that the current\n"
                                "one. It asks for the key, or reads it from standard input.",
                                .min_operands = 1, .max_operands = 1};
    const char *name = NULL;
    const struct option_row options[] = {
        {"name", 0, "NAME", "The context's name; the URL's host by default", .value = &name}, {0}};
    AUTO_FREE char *url =
        normalize_url(options_parse(&usage, options, invocation->argc, invocation->argv)[0]);
    const char *authority = strstr(url, "://") + strlen("://");
    AUTO_FREE char *host = xstrndup(authority, strcspn(authority, "/"));
    json_auto_t *file = NULL;
    json_auto_t *key = NULL;
    json_auto_t *reply = NULL;

    name = name ?: host;
    if (!text_made_of(name, LETTERS DIGITS "._-:", MAX_NAME_LENGTH) ||
        text_equal(name, LOCAL_CONTEXT))
        usage_error("a context cannot be named '%s'; give --name with letters, digits, . and -",
                    name);
    TRY(profile_load_contexts(&file, err));
    if (text_after(url, "http://") && !is_loopback(host))
        fprintf(stderr, "berth: warning: http:// sends the key unencrypted; use https:// unless "
                        "you trust the network\n");
    TRY(read_secret_value("the API key", &key, err));
    if (!text_made_of(json_string_value(key), LETTERS DIGITS "._-+/=~", SIZE_MAX))
        return fail(err, EINVAL,
                    "that is not an API key; give the one word that berth key create prints");
    if (api_client_send(&(struct api_server){url, json_string_value(key)},
                        (struct api_request){"GET", "/sandboxes?limit=1", .reply = &reply},
                        err) < 0)
        return fail_context(err, "nothing was saved");
    json_object_set_new(json_object_get(file, "contexts"), name,
                        json_pack("{s:s,s:O}", "url", url, "token", key));
    return make_current(file, name, err);
}

static int check_context(const json_t *file, const char *name, struct error *err)
{
    if (json_object_get(json_object_get(file, "contexts"), name))
        return 0;
    return fail(err, ENOENT, "there is no saved context '%s'; see berth context ls", name);
}

int command_logout(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth logout [CONTEXT]",
        "Forgets a context and its key, by default the current one. The key stays valid until\n"
        "berth key rm revokes it.",
        .max_operands = 1};
    const char *given =
        options_parse(&usage, (struct option_row[]){{0}}, invocation->argc, invocation->argv)[0];
    json_auto_t *file = NULL;

    TRY(profile_load_contexts(&file, err));

    const char *current = json_get_text(file, "current"), *name = given ?: current;
    TRY(check_context(file, name, err));
    json_object_del(json_object_get(file, "contexts"), name);
    return text_equal(name, current) ? make_current(file, LOCAL_CONTEXT, err)
                                     : profile_save_contexts(file, err);
}

static void list_contexts(const json_t *file, bool as_json)
{
    static const struct column columns[] = {
        {"NAME", "name"}, {"CURRENT", "current"}, {"URL", "url"}, {0}};
    const char *current = json_get_text(file, "current"), *name;
    json_auto_t *rows = json_pack("[{s:s,s:b,s:n}]", "name", LOCAL_CONTEXT, "current",
                                  text_equal(current, LOCAL_CONTEXT), "url");
    json_t *context;

    json_object_foreach (json_object_get(file, "contexts"), name, context)
        json_array_append_new(rows, json_pack("{s:s,s:b,s:s?}", "name", name, "current",
                                              text_equal(current, name), "url",
                                              json_get_text(context, "url")));
    table_print(columns, rows, as_json);
}

int command_context(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "berth context [ls] | use CONTEXT",
        "Lists the contexts that berth login has saved, or chooses the one that commands use.\n"
        "The context " LOCAL_CONTEXT " is the stack on this host.",
        .max_operands = 2, .verbs = TEXTS("ls", "use")};
    bool as_json = false;
    const struct option_row options[] = {JSON_OPTION_FOR(as_json, "ls"), {0}};
    const char *const *operands =
        options_parse(&usage, options, invocation->argc, invocation->argv);
    bool lists = !operands[0] || operands_match(operands, "ls", 1);
    json_auto_t *file = NULL;

    if (!lists && !operands_match(operands, "use", 2))
        usage_error("wrong number of arguments; usage: %s", usage.synopsis);
    TRY(profile_load_contexts(&file, err));
    if (lists) {
        list_contexts(file, as_json);
        return 0;
    }
    if (!text_equal(operands[1], LOCAL_CONTEXT))
        TRY(check_context(file, operands[1], err));
    return make_current(file, operands[1], err);
}
