#include "services/api/limits/rate_limit.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "services/api/http/route.h"

#define SECOND_US 1000000

/* By name: the now_us() by which its requests so far would have been made at its rate. */
static struct map due_times;

int rate_limit_by_name(struct request *request, const char *name, int64_t per_second,
                       struct error *err)
{
    int64_t *due_us = map_get(&due_times, name);

    if (!due_us)
        map_put(&due_times, name, due_us = NEW(int64_t));

    int64_t now = now_us(), next_us = MAX(*due_us, now) + SECOND_US / per_second;
    if (next_us > now + SECOND_US)
        return refuse(request, err, RATE_LIMITED,
                      "there may be %ld such requests a second; slow down", per_second);
    *due_us = next_us;
    return 0;
}

/* An operator must be able to lift a limit, and a build must not fail for its owner's haste. */
static int check_rate(struct request *request, const char *account, struct error *err)
{
    enum access access = request->route->access;
    char name[128];

    if (request->is_operator || *request->attempt_id.text)
        return 0;
    return rate_limit_by_name(request,
                              access == MEMBER ? account : FORMAT(name, "%s keyless", account),
                              request->key_rate ?: setting_integer(SETTING_API_RATE), err);
}

static int admit_to(struct request *request, const char *account, struct error *err)
{
    TRY(check_rate(request, account, err));
    if (share_open(&request->http->holding, account, err) == 0)
        return 0;
    request_set_refusal(request, RATE_LIMITED);
    return failed(err);
}

int rate_limit_request(struct request *request, struct error *err)
{
    return admit_to(request, request->org_id.text, err);
}

int rate_limit_port_traffic(struct request *request, struct error *err)
{
    char account[96];

    return admit_to(request, FORMAT(account, "%s visitors", request->org_id.text), err);
}
