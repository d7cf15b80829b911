#include "services/api/mcp/scope.h"

#include <string.h>

#include "common/network/policy_shorthand.h"
#include "lib/alloc.h"
#include "services/api/network/credentials.h"
#include "services/api/network/host_lists.h"
#include "services/api/templates/templates.h"

#define MAX_SCOPE_LIST_LENGTH KIB(16)

struct digest scope_digest(const struct request *request)
{
    const json_t *query = request->http->query;
    AUTO_FREE char *parameters =
        xasprintf("%s\n%s\n%s", json_get_text(query, "allow") ?: "",
                  json_get_text(query, "secret") ?: "", json_get_text(query, "scope") ?: "");

    return digest_of_text(parameters);
}

static int read_list(struct request *request, const char *name, struct list *items,
                     struct error *err)
{
    struct input query = input_of_query(request);
    const char *text = NULL;

    TRY(input_text(&query, name, FIELD_OPTIONAL, MAX_SCOPE_LIST_LENGTH, &text, err));

    AUTO_FREE char *copy = xstrdup(text);
    for (char *rest = copy, *item; (item = strsep(&rest, ","));)
        if (*item)
            list_add(items, xstrdup(item));
    return 0;
}

int scope_read(struct request *request, struct scope *scope, struct error *err)
{
    struct input query = input_of_query(request);
    AUTO_OWNING_LIST struct list allowed = {0};
    AUTO_OWNING_LIST struct list hosts = {0};
    AUTO_OWNING_LIST struct list names = {0};
    json_auto_t *secrets = json_array();
    const char *template = NULL;

    TRY(read_list(request, "allow", &allowed, err));
    TRY(hosts_expand(request, "allow", list_array(&allowed), &hosts, err));
    TRY(read_list(request, "secret", &names, err));
    TRY(input_text(&query, "template", FIELD_OPTIONAL, MAX_REFERENCE_LENGTH, &template, err));
    for (size_t i = 0; i < names.count; i++) {
        json_t *secret = NULL;

        TRY(credential_find(request, names.items[i], &secret, err));
        json_array_append_new(secrets, secret);
    }
    scope->digest = scope_digest(request);
    scope->create = json_pack("{s:o,s:{},s:{s:s}}", "template", json_text(template), "env",
                              "metadata", SCOPE_KEY, scope->digest.text);
    return policy_shorthand_apply(list_array(&hosts), secrets, scope->create, err);
}

void scope_done(struct scope *scope)
{
    json_decref(scope->create);
}
