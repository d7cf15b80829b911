#include "services/api/limits/anonymous_rate_limit.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/map.h"

/*
 * Requests per second. A client is identified by X-Forwarded-For, which can be forged, so the
 * address that the connection comes from has a limit too.
 */
#define CLIENT_RATE 100
#define ADDRESS_RATE 1000
/* A burst may use this much time's worth of requests. */
#define BURST SECONDS(10)
#define MAX_DELAY SECONDS(5)
#define SWEEP_INTERVAL SECONDS(1)

/* The names of the two buckets that a request counts against. */
struct source {
    char address[96], client[192];
};

/* A leaky bucket, which drains at the permitted rate. */
struct bucket {
    int64_t empty_at;
    char name[];
};

static struct map buckets;

/* Health probes have their own buckets, so that a flood from their address cannot delay them. */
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
    /* All delayed requests are charged to one account, so they leave room for everyone else. */
    if (share_open(&request->http->share, "throttled", err) < 0)
        return refuse(request, err, RATE_LIMITED,
                      "too many requests from this address have had no valid key; slow down");

    int result = fiber_sleep(delay);
    share_done(&request->http->share);
    return result < 0 ? fail(err, ECANCELED, "the client has gone") : 0;
}

static void free_empty_buckets(void)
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

/* Adds a request to a bucket, and returns whether that now exceeds its rate. */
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

    free_empty_buckets();

    bool exceeds_rate = add_request(source.address, ADDRESS_RATE);
    exceeds_rate |= add_request(source.client, CLIENT_RATE);
    if (!exceeds_rate || request->refusal != UNAUTHORIZED || http_has_responded(request->http))
        return;
    request_set_refusal(request, RATE_LIMITED);
    error_prefix(err, "too many requests with no valid key");
}
