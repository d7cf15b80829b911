#include "services/snapshots/templates/requests.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "bus/bus.h"
#include "common/template.h"
#include "lib/alloc.h"
#include "lib/service/settings.h"

/* A failure is told for this long, and a wish after that is tried anew. */
#define FAILURE_STANDS_US (30 * 1000000L)

/* Returns why the template will not come, or NULL. */
static const char *pass_on(const char *name)
{
    const char *state = setting_text(SETTING_STATE);
    AUTO_FREE char *failure = xasprintf("%s/" MAKER_DIRECTORY "/%s.failed", state, name);
    AUTO_FREE char *pipe = xasprintf("%s/" MAKER_DIRECTORY "/wishes", state);
    struct stat status;

    if (stat(failure, &status) == 0 && status.st_mtime * 1000000 > wall_us() - FAILURE_STANDS_US)
        return "making it has failed";

    AUTO_CLOSE int wishes = open(pipe, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    return wishes < 0 || dprintf(wishes, "%s\n", name) < 0 ? "nothing on its node makes templates"
                                                           : NULL;
}

int wishes_hear(struct bus_event *event, struct error *err UNUSED)
{
    const char *name = ((const struct template_wish *)event->body)->name;

    bus_publish((struct publication){TEMPLATE_AWAITED, name, event_trace_context(event),
                                     MESSAGE(template_wish, name, pass_on(name))});
    return 0;
}
