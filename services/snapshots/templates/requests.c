#include "services/snapshots/templates/requests.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "bus/bus.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"

/* After a failure, requests are refused for this long before the template is tried again. */
#define RETRY_DELAY_US (30 * 1000000L)

/* Returns NULL on success, or else the reason that the template will not be built. */
static const char *forward_to_maker(const char *name)
{
    const char *state = setting_text(SETTING_STATE);
    AUTO_FREE char *failure = xasprintf("%s/" MAKER_DIRECTORY "/%s.failed", state, name);
    AUTO_FREE char *pipe = xasprintf("%s/" MAKER_DIRECTORY "/wishes", state);
    struct stat status;

    if (stat(failure, &status) == 0 && status.st_mtime * 1000000 > wall_us() - RETRY_DELAY_US)
        return "making it has failed";

    AUTO_CLOSE int fd = open(pipe, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 || dprintf(fd, "%s\n", name) < 0 ? "nothing on its node makes templates" : NULL;
}

int template_handle_wanted(struct bus_event *event, struct error *err UNUSED)
{
    const char *name = ((const struct template_wish *)event->body)->name;

    bus_publish((struct publication){TEMPLATE_AWAITED, name, event_trace_context(event),
                                     MESSAGE(template_wish, name, forward_to_maker(name))});
    return 0;
}
