#include "services/api/limits/anonymous_rate_limit.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/map.h"

#define CLIENT_RATE 100
/* For an address as a whole. X-Forwarded-For may be forged, so it only divides this among clients.
 */
#define ADDRESS_RATE 1000
/* So many seconds' worth may come at once. */
#define BURST SECONDS(10)
#define MAX_DELAY SECONDS(5)
#define SWEEP_INTERVAL SECONDS(1)

struct source {
    char address[96], client[192];
};

struct bucket {
    int64_t empty_at; /* when its requests so far would have been made at its rate */
    char name[];
};

static struct map buckets;

/* A probe has its own allowance, so that no flood from its address holds it up. */
static struct source source_of(const struct http *http)
{
    const char *forwarded = http_header(http, "x-forwarded-for") ?: "";
    bool is_probe = text_is_one_of(http->path, TEXTS("/healthz", "/readyz"));
    struct source source;

    FORMAT(source.address, "%s%s", http->peer.text, is_probe ? " probe" : "");
    /* The last entry is the one that the proxy added. */
    FORMAT(source.client, "%s for %s", source.address,
           text_after(strrchr(forwarded, ','), ",") ?: forwarded);
    return source;
}

static int64_t delay_of(const char *name)
{
    const struct bucket *bucket = map_get(&buckets, name);

    return bucket ? bucket->empty_at - BURST - now_ms() : 0;
}

int anonymous_throttle(struct request *request, struct error *err)
{
    struct source source = source_of(request->http);
    int64_t delay = MAX(delay_of(source.address), delay_of(source.client));

    if (delay <= 0)
        return 0;
    /* All who wait have one share of the API together, and so leave room for everyone else. */
    if (share_open(&request->http->holding, "throttled", err) < 0)
        return refuse(request, err, RATE_LIMITED,
                      "too many requests from this address have had no valid key; slow down");

    int result = fiber_sleep(delay);
    share_done(&request->http->holding);
    return result < 0 ? fail(err, ECANCELED, "the client has gone") : 0;
}

static void sweep(void)
{
    static int64_t due;
    int64_t now = now_ms();
    struct bucket *bucket;

    if (now < due)
        return;
    due = now + SWEEP_INTERVAL;
    MAP_EACH (&buckets, bucket)
        if (bucket->empty_at <= now)
            free(map_remove(&buckets, bucket->name));
}

/* Returns whether the bucket is past its rate. */
static bool add_request(const char *name, int64_t per_second)
{
    struct bucket *bucket = map_get(&buckets, name);
    int64_t now = now_ms();

    if (!bucket) {
        bucket = xcalloc(1, sizeof(*bucket) + strlen(name) + 1);
        memcpy(bucket->name, name, strlen(name));
        map_put(&buckets, name, bucket);
    }
    bucket->empty_at =
        MIN(MAX(bucket->empty_at, now) + SECONDS(1) / per_second, now + BURST + MAX_DELAY);
    return bucket->empty_at > now + BURST;
}

void anonymous_count(struct request *request, struct error *err)
{
    struct source source = source_of(request->http);

    sweep();

    bool is_past_rate = add_request(source.address, ADDRESS_RATE);
    is_past_rate |= add_request(source.client, CLIENT_RATE);
    if (!is_past_rate || request->refusal != UNAUTHORIZED || http_has_responded(request->http))
        return;
    request_set_refusal(request, RATE_LIMITED);
    error_prefix(err, "too many requests with no valid key");
}
