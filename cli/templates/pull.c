#include "cli/templates/pull.h"

#include "cli/client/sandbox.h"
#include "cli/commands.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/images.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

#define DISCOVERY_DELAY_MS 1500

bool template_is_not_made_yet(const char *reference)
{
    const char *name = template_built_in(reference);
    struct error err;

    return name && client_call((struct api_request){"GET", API_PATH("/templates/%s", name)},
                               &err) == -ENOENT;
}

/* Makes its base snapshot, for which the first sandbox would otherwise wait. */
static int boot_once(const char *name, struct error *err)
{
    struct id id;

    fprintf(stderr, "Booting the %s template once\n", name);
    fiber_sleep(DISCOVERY_DELAY_MS);
    TRY(sandbox_create(&(struct create_options){name}, &id, err));
    return sandbox_delete(id.text, err);
}

static int template_make_built_in(const char *name, bool refresh, struct error *err)
{
    struct error api_error;

    TRY(images_make_template(name, refresh, err));
    if (client_call((struct api_request){"GET", "/templates"}, &api_error) == 0)
        TRY(boot_once(name, err));
    printf("%s is ready.\n", name);
    return 0;
}

int command_template_pull(int argc, char **argv, struct error *err)
{
    AUTO_BUFFER struct buffer summary = {0};

    buffer_printf(&summary,
                  "Makes built-in templates from this host's package sources, or again if their\n"
                  "recipes have changed, and has a running stack boot them. They are:\n ");
    for (const char *const *name = built_in_templates; *name; name++)
        buffer_printf(&summary, " %s", *name);

    const struct usage usage = {"sudo berth template pull [OPTIONS] NAME...", summary.data, 1,
                                UNLIMITED_OPERANDS};
    const char *const *names = images_parse_options(&usage, argc, argv);
    for (const char *const *name = names; *name; name++)
        if (!template_built_in(*name))
            usage_error("there is no built-in template '%s'; see berth template pull --help",
                        *name);
    TRY(host_require_root("template pull", err));
    for (; *names; names++)
        TRY(template_make_built_in(template_built_in(*names), false, err));
    return 0;
}

int command_refresh(int argc, char **argv, struct error *err)
{
    const struct usage usage = {
        "sudo berth refresh [OPTIONS]",
        "Updates this host's package lists, and remakes the guest kernel and the built-in "
        "templates\n"
        "that are out of date. New sandboxes get them at once; others keep what they have."};
    json_auto_t *stale = NULL;

    images_parse_options(&usage, argc, argv);
    TRY(host_require_root("refresh", err));

    /* One broken source, perhaps of something else altogether, must not hold the updates back. */
    bool lists_are_fresh =
        program_run(TEXTS("apt-get", "-qq", "--error-on=any", "update"), NULL, err) == 0;

    TRY(images_list_stale(&stale, err));
    TRY(images_update_kernel(json_object_get(stale, IMAGE_KERNEL) != NULL, err));
    for (const char *const *name = built_in_templates; *name; name++)
        if (json_object_get(stale, *name))
            TRY(template_make_built_in(*name, true, err));
    if (!lists_are_fresh)
        return fail(err, EIO, "some package lists could not be fetched, so updates may be missing");
    puts("The guest kernel and the built-in templates are up to date.");
    return 0;
}
