#include "services/api/pace.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/map.h"

#define SECOND_US 1000000

/* By organization: the now_us() by which its requests so far would have been made at its rate. */
static struct map due_times;

int pace_check(struct request *request, int64_t per_second, struct error *err)
{
    if (per_second == 0)
        return 0;

    int64_t *due_us = map_get(&due_times, request->org_id.text);
    if (!due_us)
        map_put(&due_times, request->org_id.text, due_us = NEW(int64_t));

    int64_t now = now_us(), next_us = MAX(*due_us, now) + SECOND_US / per_second;
    if (next_us > now + SECOND_US)
        return refuse(request, err, RATE_LIMITED,
                      "the organization may make %ld requests a second; slow down", per_second);
    *due_us = next_us;
    return 0;
}
