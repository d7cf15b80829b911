/*
 * `berth template pull` and `berth refresh`: make the built-in templates and the guest kernel on
 * this host, from its package sources.
 */
#include "cli/client/client.h"
#include "cli/commands.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/images.h"
#include "cli/templates/first_boot.h"
#include "common/template.h"
#include "lib/os/program.h"

static int template_make_built_in(const char *name, bool refresh, struct error *err)
{
    struct id old_digest = first_boot_cached_digest(name);
    struct error api_error;

    TRY(images_make_template(name, refresh, err));
    TRY(first_boot_request(name, old_digest.text, err));
    if (client_call((struct api_request){"GET", "/templates"}, &api_error) == 0)
        TRY(first_boot_run(name, err));
    else
        fprintf(stderr, "No stack answers, so the next berth up boots the %s template once\n",
                name);
    printf("%s is ready.\n", name);
    return 0;
}

int command_template_pull(struct invocation *invocation, struct error *err)
{
    AUTO_BUFFER struct buffer summary = {0};

    buffer_printf(
        &summary,
        "Makes built-in templates from this host's package sources, and boots each once. If no\n"
        "stack is running, the next berth up boots them. A template is made again if its recipe\n"
        "has changed. They are:\n"
        " ");
    for (const char *const *name = built_in_templates; *name; name++)
        buffer_printf(&summary, " %s", *name);

    const struct usage usage = {"sudo berth template pull [OPTIONS] NAME...", summary.data,
                                .min_operands = 1, .max_operands = UNLIMITED_OPERANDS};
    const char *const *names = images_parse_options(&usage, invocation->argc, invocation->argv);
    for (const char *const *name = names; *name; name++)
        if (!template_built_in(*name))
            usage_error("there is no built-in template '%s'; see berth template pull --help",
                        *name);
    TRY(host_require_root("template pull", err));
    for (; *names; names++)
        TRY(template_make_built_in(template_built_in(*names), false, err));
    return 0;
}

int command_refresh(struct invocation *invocation, struct error *err)
{
    const struct usage usage = {
        "sudo berth refresh [OPTIONS]",
        "Updates this host's package lists, and rebuilds the guest kernel and the built-in\n"
        "templates if they are out of date. New sandboxes use them at once. Existing sandboxes\n"
        "do not change."};
    json_auto_t *stale = NULL;

    images_parse_options(&usage, invocation->argc, invocation->argv);
    TRY(host_require_root("refresh", err));

    /* One broken package source, which may be unrelated, must not block the other updates. */
    bool lists_are_fresh =
        program_run(TEXTS("apt-get", "-qq", "--error-on=any", "update"), NULL, err) == 0;

    TRY(images_list_stale(&stale, err));
    TRY(images_update_kernel(
        json_object_get(stale, IMAGE_KERNEL) || json_object_get(stale, IMAGE_SSH), err));
    for (const char *const *name = built_in_templates; *name; name++)
        if (json_object_get(stale, *name))
            TRY(template_make_built_in(*name, true, err));
    if (!lists_are_fresh)
        return fail(err, EIO, "some package lists could not be fetched, so updates may be missing");
    puts("The guest kernel and the built-in templates are up to date.");
    return 0;
}
