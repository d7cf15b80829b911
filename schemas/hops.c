#include "schemas/hops.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/text.h"

static const struct hop *cause_among(const struct hop *earlier, size_t count, const json_t *event)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(json_get_text(earlier[i].event, "id"), json_get_text(event, "cause")))
            return &earlier[i];
    return count ? &earlier[count - 1] : NULL;
}

struct hop *hops_of(const json_t *events)
{
    struct hop *hops = xcalloc(json_array_size(events) + 1, sizeof(*hops));
    json_t *event;
    size_t i;

    json_array_foreach (events, i, event) {
        const struct hop *cause = cause_among(hops, i, event);
        int64_t time_us = json_get_integer(event, "time_us");
        int64_t began_us = cause ? cause->ended_us : time_us;

        /* Hosts' clocks differ, but no effect comes before its cause. */
        hops[i] =
            (struct hop){event,    json_get_text(event, "service"), json_get_text(event, "type"),
                         began_us, MAX(began_us, time_us),          cause};
    }
    return hops;
}
