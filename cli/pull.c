#include "cli/pull.h"

#include "cli/commands.h"
#include "cli/sandboxes.h"
#include "cli/stack/host.h"
#include "lib/alloc.h"
#include "lib/fiber.h"
#include "lib/program.h"
#include "lib/settings.h"
#include "schemas/template.h"

#define ANNOUNCEMENT_MS 1500

bool pull_is_pending(const char *reference)
{
    const char *name = template_built_in(reference);
    struct error err;

    return name && client_call((struct call){"GET", PATH("/templates/%s", name)}, &err) == -ENOENT;
}

/* Makes its base snapshot, for which the first sandbox would otherwise wait. */
static int boot_once(const char *name, struct error *err)
{
    struct id id;

    fprintf(stderr, "Booting the %s template once\n", name);
    fiber_sleep(ANNOUNCEMENT_MS);
    TRY(sandbox_create(&(struct wishes){name}, &id, err));
    return sandbox_delete(id.text, err);
}

int template_pull(int argc, char **argv, struct error *err)
{
    AUTO_FREE char *recipe = program_data("recipes/template");
    AUTO_BUFFER struct buffer summary = {0};
    const char *cache = NULL;
    const struct option_row options[] = {
        {"cache", 0, "DIR", "The stack's cache, if berth up was given another", .value = &cache},
        {0},
    };

    buffer_printf(&summary,
                  "Makes built-in templates from this host's package sources, or again if their\n"
                  "recipes have changed, and has a running stack boot them. They are:\n ");
    for (const char *const *name = built_in_templates; *name; name++)
        buffer_printf(&summary, " %s", *name);

    const struct usage usage = {"sudo berth template pull [OPTIONS] NAME...", summary.data, 1,
                                ANY_NUMBER};
    const char *const *names = settings_parse(FOR_CLIENT, &usage, options, argc, argv);
    for (const char *const *name = names; *name; name++)
        if (!template_built_in(*name))
            usage_error("there is no built-in template '%s'; see berth template pull --help",
                        *name);
    TRY(host_require_root("template pull", err));
    for (; *names; names++) {
        const char *name = template_built_in(*names);
        struct error no_stack;

        if (program_run(TEXTS(recipe, cache ?: setting_text(SETTING_CACHE), name), NULL, err) < 0)
            return fail(err, EIO, "the %s template could not be made, for the reason above", name);
        if (client_call((struct call){"GET", "/templates"}, &no_stack) == 0)
            TRY(boot_once(name, err));
        printf("%s is ready.\n", name);
    }
    return 0;
}
