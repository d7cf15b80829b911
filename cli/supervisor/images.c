#include "cli/supervisor/images.h"

#include <string.h>

#include "cli/client/profile.h"
#include "cli/supervisor/state_directory.h"
#include "common/storage/store.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

/* Runs guest/recipes/RECIPE on the cache. `argument` may be NULL. */
static int run_recipe(const char *recipe, bool refresh, const char *argument, struct buffer *output,
                      struct error *err)
{
    AUTO_FREE char *relative = xasprintf("recipes/%s", recipe);
    AUTO_FREE char *path = program_data(relative);
    const char *cache = setting_text(SETTING_CACHE);

    return program_run(refresh ? TEXTS(path, "--refresh", cache, argument)
                               : TEXTS(path, cache, argument),
                       output, err);
}

static int make_boot_image(const char *kernel, bool refresh, struct buffer *id, struct error *err)
{
    if (run_recipe("boot", refresh, kernel, id, err) < 0)
        return fail(err, EIO, "the guest's boot image could not be made, for the reason above");
    return 0;
}

int images_make_template(const char *name, bool refresh, struct error *err)
{
    if (run_recipe("template", refresh, name, NULL, err) < 0)
        return fail(err, EIO, "the %s template could not be made, for the reason above", name);
    return 0;
}

int images_prepare(bool with_template, struct error *err)
{
    AUTO_FREE char *id_file = state_path(BOOT_IMAGE_FILE);
    AUTO_BUFFER struct buffer id = {0};

    TRY(make_boot_image(setting_text(SETTING_KERNEL), false, &id, err));
    if (with_template)
        TRY(images_make_template(DEFAULT_TEMPLATE, false, err));
    return file_replace(id_file, buffer_bytes(&id), 0644, err);
}

int images_update_kernel(bool fetch, struct error *err)
{
    AUTO_FREE char *id_file = state_path(BOOT_IMAGE_FILE);
    AUTO_FREE char *in_use = file_read_line(id_file);
    AUTO_FREE char *custom_marker =
        xasprintf("%s/boot/%s/custom-kernel", setting_text(SETTING_CACHE), in_use ?: "");
    AUTO_BUFFER struct buffer id = {0};
    bool stack_uses_it = in_use && !file_exists(custom_marker);

    if (fetch || stack_uses_it)
        TRY(make_boot_image(NULL, fetch, &id, err));
    return stack_uses_it ? file_replace(id_file, buffer_bytes(&id), 0644, err) : 0;
}

int images_list_stale(json_t **reasons, struct error *err)
{
    AUTO_BUFFER struct buffer lines = {0};

    if (run_recipe("stale", false, NULL, &lines, err) < 0)
        return fail_context(err, "compare the images with the package sources");
    *reasons = json_object();
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && *line;) {
        const char *name = strsep(&line, " ");

        json_object_set_new(*reasons, name, json_string(line));
    }
    return 0;
}

const char *const *images_parse_options(const struct usage *usage, int argc, char **argv)
{
    const char *cache = NULL;
    const struct option_row options[] = {
        {"cache", 0, "DIR", "The cache directory, if berth up was given --cache", .value = &cache},
        {0},
    };
    const char *const *operands = settings_parse(PROGRAM_CLIENT, usage, options, argc, argv);

    profile_read_flags();
    profile_ignore_current_context();
    if (cache)
        setting_override(SETTING_CACHE, cache);
    return operands;
}
