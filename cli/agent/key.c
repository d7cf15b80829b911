#include "cli/agent/key.h"

#include <string.h>

#include "cli/client/lookup.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define DEFAULT_PORT ":443"

/* Returns whether two NAME[:PORT] are the same. */
static bool is_same_host(const char *left, const char *right)
{
    size_t length = strcspn(left, ":");

    return length == strcspn(right, ":") && strncasecmp(left, right, length) == 0 &&
           text_equal(strchr(left, ':') ?: DEFAULT_PORT, strchr(right, ':') ?: DEFAULT_PORT);
}

static bool may_go_to(const json_t *secret, const char *host)
{
    const json_t *each;
    size_t index;

    json_array_foreach (json_object_get(secret, "hosts"), index, each)
        if (is_same_host(json_string_value(each), host))
            return true;
    return false;
}

/* A secret that was stored with a header of its own keeps that. */
static void adapt(json_t *key, const struct definition *agent)
{
    json_object_set_new(key, "name", json_string(agent->key_variable));
    if (!agent->header || !text_equal(json_get_text(key, "header_name"), "Authorization") ||
        !text_equal(json_get_text(key, "prefix"), "Bearer "))
        return;
    json_object_set_new(key, "header_name", json_string(agent->header));
    json_object_set_new(key, "prefix", json_string(agent->prefix ?: ""));
}

static int fail_with_advice(const struct definition *agent, const char *name, const char *host,
                            struct error *err)
{
    return fail(err, ENOENT,
                "%s needs a key for %s. Store it, and then run this again:\n"
                "  berth secret set %s --host %s",
                agent->name, host, name, host);
}

int key_find(const struct definition *agent, const char *url, const struct list *secrets,
             json_t **key, struct list *others, struct error *err)
{
    const char *authority = text_after(url, "https://");
    const char *missing = NULL;

    if (!authority)
        return fail(err, EINVAL, "a key is sent only over HTTPS, and not to %s", url);

    AUTO_FREE char *host = xstrndup(authority, strcspn(authority, "/"));
    for (size_t i = 0; i <= secrets->count; i++) {
        bool is_named = i < secrets->count;
        const char *name = is_named ? secrets->items[i] : agent->key_variable;
        json_auto_t *secret = NULL;

        if (secret_find(name, &secret, err) < 0 && err->code != ENOENT)
            return failed(err);
        if (!secret && !missing)
            missing = name;
        if (!*key && may_go_to(secret, host))
            *key = TAKE(secret);
        else if (is_named)
            list_add(others, name);
    }
    if (!*key)
        return fail_with_advice(agent, missing ?: agent->key_variable, host, err);
    adapt(*key, agent);
    return 0;
}
