#include "cli/stack/images.h"

#include "cli/stack/state.h"
#include "lib/file.h"
#include "lib/program.h"
#include "lib/settings.h"
#include "schemas/store.h"
#include "schemas/template.h"

int images_prepare(bool with_template, struct error *err)
{
    AUTO_FREE char *boot = program_data("recipes/boot");
    AUTO_FREE char *template = program_data("recipes/template");
    AUTO_FREE char *note = state_path(STATE_BOOT_IMAGE);
    AUTO_BUFFER struct buffer boot_image = {0};
    const char *cache = setting_text(SETTING_CACHE);

    if (program_run(TEXTS(boot, cache, setting_text(SETTING_KERNEL)), &boot_image, err) < 0)
        return fail(err, EIO, "the guest's boot image could not be made, for the reason above");
    if (with_template && program_run(TEXTS(template, cache, DEFAULT_TEMPLATE), NULL, err) < 0)
        return fail(err, EIO,
                    "the " DEFAULT_TEMPLATE " template could not be made, for the reason above");
    return file_replace(note, buffer_bytes(&boot_image), 0644, err);
}
