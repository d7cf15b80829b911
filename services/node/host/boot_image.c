#include "services/node/host/boot_image.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/host/node.h"

#define POLL_INTERVAL SECONDS(1)

char *boot_image_find(void)
{
    AUTO_FREE char *path = xasprintf("%s/" BOOT_IMAGE_FILE, setting_text(SETTING_STATE));
    AUTO_FREE char *name = xstrdup(setting_given(SETTING_BOOT_IMAGE)) ?: file_read_line(path);

    return text_is_name(name) ? TAKE(name) : NULL;
}

void boot_image_watch_loop(void *argument UNUSED)
{
    /* Other fibers may still be using an earlier machine record, so none is ever freed. */
    static struct list replaced;

    for (;; fiber_sleep(POLL_INTERVAL)) {
        AUTO_FREE char *name = boot_image_find();
        struct machine machine = *node.machine;

        if (!name || text_equal(name, machine.boot_image))
            continue;
        machine.boot_image = name;
        list_add(&replaced, node.machine);
        node.machine = record_copy(MESSAGE_OF(machine, &machine));
        log_info("new VMs now boot the image %s", name);
    }
}
