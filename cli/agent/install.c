#include "cli/agent/install.h"

#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/repo/config.h"
#include "cli/templates/build.h"
#include "common/network/policy_shorthand.h"
#include "lib/alloc.h"
#include "lib/digest.h"

#define TAG_DIGITS 12

static int has_release(const char *name, const char *reference, bool *found, struct error *err)
{
    json_auto_t *template = NULL;
    const json_t *release;
    size_t index;

    if (client_call(
            (struct api_request){"GET", API_PATH("/templates/%s", name), .reply = &template}, err) <
            0 &&
        err->code != ENOENT)
        return failed(err);
    json_array_foreach (json_object_get(template, "variants"), index, release)
        *found |= text_equal(json_get_text(release, "reference"), reference);
    return 0;
}

/* Returns a new object with the user's package mirrors, if the environment names any. */
static json_t *mirror_variables(void)
{
    json_t *variables = json_object();

    for (const char *const *name =
             TEXTS("NPM_CONFIG_REGISTRY", "npm_config_registry", "PIP_INDEX_URL");
         *name; name++) {
        const char *value = getenv(*name);
        AUTO_FREE char *url = value ? url_without_credentials(value) : NULL;

        if (url)
            json_object_set_new(variables, *name, json_text(url));
    }
    return variables;
}

/* The build may reach any host. It has none of the user's code, and no secret. */
static int build(const struct definition *agent, const char *from, const char *name,
                 const char *tag, struct error *err)
{
    json_auto_t *no_secrets = json_array();
    json_auto_t *recipe =
        json_pack("{s:{s:o},s:[{s:s,s:s,s:o}],s:[s],s:b,s:s*,s:{s:I}}", "from", "template",
                  json_text(from), "steps", "type", "run", "command", agent->install, "variables",
                  mirror_variables(), "tags", tag, "no_cache", true, "description",
                  agent->description, "resources", "memory_mib", agent->memory_mib);
    AUTO_FREE char *digest = NULL;

    fprintf(stderr, "Installing %s as the template %s. This happens once.\n", agent->name, name);
    TRY(policy_shorthand_apply(TEXTS("all"), no_secrets, recipe, err));
    return template_build(name, recipe, &digest, err);
}

int agent_install(const struct definition *agent, const char *from, bool again, char **template,
                  struct error *err)
{
    from = from ?: agent->from;
    if (!agent->install) {
        *template = xstrdup(from);
        return again ? fail(err, EINVAL, "%s has no install command", agent->name) : 0;
    }

    /* The tag changes with the recipe, so an edited file gets a new release. */
    AUTO_FREE char *name = xasprintf("agent-%s", agent->name);
    AUTO_FREE char *recipe = xasprintf("%s\n%s", from, agent->install);
    AUTO_FREE char *tag = xstrndup(digest_of_text(recipe).text, TAG_DIGITS);
    bool found = false;

    *template = xasprintf("%s:%s", name, tag);
    TRY(has_release(name, *template, &found, err));
    return found && !again ? 0 : build(agent, from, name, tag, err);
}
