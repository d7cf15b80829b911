#include "services/api/limits/rate_limit.h"

#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "services/api/http/route.h"

#define SECOND_US 1000000

/* Maps each name to the now_us() at which its leaky bucket will be empty. */
static struct map buckets;

int rate_limit_by_name(struct request *request, const char *name, int64_t per_second,
                       struct error *err)
{
    int64_t *empty_at_us = map_get(&buckets, name);

    if (!empty_at_us)
        map_put(&buckets, name, empty_at_us = NEW(int64_t));

    int64_t now = now_us(), next_us = MAX(*empty_at_us, now) + SECOND_US / per_second;
    if (next_us > now + SECOND_US)
        return refuse(request, err, RATE_LIMITED,
                      "the limit is %ld such requests a second; slow down", per_second);
    *empty_at_us = next_us;
    return 0;
}

/*
 * Operators are exempt so that they can always raise a limit, and builders so that an
 * organization's other requests cannot fail its builds. Requests made with a token rather than a
 * key have a separate rate.
 */
static int check_rate(struct request *request, const char *account, struct error *err)
{
    enum access access = request->route->access;
    char name[128];

    if (request->is_operator || *request->attempt_id.text)
        return 0;
    if (access != MEMBER)
        account = FORMAT(name, "%s keyless", account);
    return rate_limit_by_name(request, account,
                              request->key_rate ?: setting_integer(SETTING_API_RATE), err);
}

static int charge_to_account(struct request *request, const char *account, struct error *err)
{
    TRY(check_rate(request, account, err));
    if (share_open(&request->http->share, account, err) == 0)
        return 0;
    request_set_refusal(request, RATE_LIMITED);
    return failed(err);
}

int rate_limit_request(struct request *request, struct error *err)
{
    return charge_to_account(request, request->org_id.text, err);
}

int rate_limit_port_traffic(struct request *request, struct error *err)
{
    char account[96];

    return charge_to_account(request, FORMAT(account, "%s ports", request->org_id.text), err);
}
