#include "gateway/dns/resolver.h"

/* c-ares 1.28 deprecates ares_query, but the versions before it have no replacement. */
#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/nameser.h>
#include <event2/event.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define MAX_CACHE_ENTRIES 8192
#define MIN_TTL SECONDS(1)
#define MAX_TTL MINUTES(5)
#define FIRST_TIMEOUT_MS 1000 /* doubles with each try */
#define TRIES 3
/*
 * c-ares 1.32 and later cut the timeouts to a quarter for a server that has been fast, so a query
 * that times out sooner than this is sent again.
 */
#define MIN_LOOKUP_TIMEOUT SECONDS(6)
#define TIMEOUT_CHECK_INTERVAL_MS 250

struct entry {
    bool pending;
    int status;
    struct resolved_addresses addresses;
    int64_t started_at, expires_at;
    int waiters; /* an entry is not evicted while it has waiters or is pending */
    struct condition answered;
    char name[NS_MAXCDNAME + 1];
};

/* A query that is not cached. It is freed by its fiber or by c-ares, whichever is done last. */
struct query {
    bool pending, abandoned;
    int status;
    struct buffer *response;
    struct condition answered;
};

static ares_channel channel;
static struct map cache, watches;

static void on_ready(evutil_socket_t fd, short what, void *argument UNUSED)
{
    ares_process_fd(channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
}

/* Each watch also has a timer, so that c-ares can handle its timeouts. */
static void on_socket(void *argument UNUSED, ares_socket_t fd, int readable, int writable)
{
    AUTO_WATCH struct event *old_watch = map_remove(&watches, DECIMAL(fd));

    if (!readable && !writable)
        return;

    short what = (short)(EV_PERSIST | (readable ? EV_READ : 0) | (writable ? EV_WRITE : 0));
    struct event *watch = check_allocation(event_new(loop_base(), fd, what, on_ready, NULL));
    event_add(watch, &(struct timeval){.tv_usec = TIMEOUT_CHECK_INTERVAL_MS * 1000L});
    map_put(&watches, DECIMAL(fd), watch);
}

int resolver_init(struct error *err)
{
    /*
     * The name that is asked must be the name that was allowed, with no search domain added. That
     * takes both the flag and the empty list: c-ares 1.18 ignores the flag in ares_getaddrinfo, and
     * 1.27 and later fill an empty list from the host's name.
     */
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = FIRST_TIMEOUT_MS,
                                   .tries = TRIES,
                                   .sock_state_cb = on_socket};
    int option_mask = ARES_OPT_FLAGS | ARES_OPT_DOMAINS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES |
                      ARES_OPT_SOCK_STATE_CB;
#ifdef ARES_OPT_QUERY_CACHE
    /*
     * Turn off the cache in c-ares, which would keep answers and missing names for up to an hour.
     */
    option_mask |= ARES_OPT_QUERY_CACHE;
#endif
    const char *server = setting_text(SETTING_DNS);
    int status = ares_init_options(&channel, &options, option_mask);

    if (status == ARES_SUCCESS && server)
        status = ares_set_servers_ports_csv(channel, server);
    if (status != ARES_SUCCESS)
        return fail(err, EINVAL, "the resolver: %s", ares_strerror(status));
    return 0;
}

static void send_query(struct entry *entry);

static void on_answer(void *argument, int status, int timeouts UNUSED, struct ares_addrinfo *answer)
{
    struct entry *entry = argument;
    struct resolved_addresses *addresses = &entry->addresses;
    int64_t ttl = status == ARES_SUCCESS ? MAX_TTL : 0;

    if (status == ARES_ETIMEOUT && now_ms() < entry->started_at + MIN_LOOKUP_TIMEOUT) {
        send_query(entry);
        return;
    }
    addresses->count = 0;
    for (const struct ares_addrinfo_node *node = answer ? answer->nodes : NULL;
         node && addresses->count < MAX_ADDRESSES; node = node->ai_next) {
        if (node->ai_family != AF_INET)
            continue;
        addresses->items[addresses->count++] =
            ntohl(((const struct sockaddr_in *)node->ai_addr)->sin_addr.s_addr);
        ttl = MIN(ttl, SECONDS(node->ai_ttl));
    }
    if (answer)
        ares_freeaddrinfo(answer);
    entry->status = status == ARES_SUCCESS && addresses->count == 0 ? ARES_ENODATA : status;
    entry->expires_at = deadline_in(MAX(ttl, MIN_TTL));
    entry->pending = false;
    condition_broadcast(&entry->answered);
}

static void send_query(struct entry *entry)
{
    ares_getaddrinfo(channel, entry->name, NULL,
                     &(struct ares_addrinfo_hints){ARES_AI_NOSORT, .ai_family = AF_INET}, on_answer,
                     entry);
}

static void evict_one(void)
{
    const struct entry *entry = cache.entries[arc4random_uniform(cache.count)].content;

    if (!entry->pending && entry->waiters == 0)
        free(map_remove(&cache, entry->name));
}

/* Returns the name's cache entry, and starts a query if it is new or has expired. */
static struct entry *get_entry(const char *name)
{
    struct entry *entry = map_get(&cache, name);

    if (!entry) {
        /*
         * Try twice, so that the cache shrinks again after a period in which nothing could be
         * evicted.
         */
        for (int i = 0; i < 2 && cache.count >= MAX_CACHE_ENTRIES; i++)
            evict_one();
        entry = NEW(struct entry);
        FORMAT(entry->name, "%s", name);
        map_put(&cache, name, entry);
    }
    if (!entry->pending && now_ms() >= entry->expires_at) {
        entry->pending = true;
        entry->started_at = now_ms();
        send_query(entry);
    }
    return entry;
}

static int fail_with_status(const char *name, int status, struct error *err)
{
    int code = status == ARES_ENODATA ? ENODATA : EIO;

    return fail(err, status == ARES_ENOTFOUND ? ENOENT : code, "look up %s: %s", name,
                ares_strerror(status));
}

int resolver_lookup(const char *name, struct resolved_addresses *addresses, struct error *err)
{
    struct entry *entry = get_entry(name);
    int result = 0;

    entry->waiters++;
    while (entry->pending && result == 0)
        result = condition_wait(&entry->answered, NO_DEADLINE);
    entry->waiters--;
    if (result < 0)
        return fail_result(err, result, "look up %s", name);
    if (entry->status != ARES_SUCCESS)
        return fail_with_status(name, entry->status, err);
    *addresses = entry->addresses;
    return 0;
}

static void on_response(void *argument, int status, int timeouts UNUSED, unsigned char *response,
                        int length)
{
    struct query *query = argument;

    if (query->abandoned) {
        free(query);
        return;
    }
    if (status == ARES_SUCCESS)
        buffer_append(query->response, response, length);
    query->status = status;
    query->pending = false;
    condition_broadcast(&query->answered);
}

int resolver_query(const char *name, int type, struct buffer *response, struct error *err)
{
    int64_t give_up_at = deadline_in(MIN_LOOKUP_TIMEOUT);
    AUTO_FREE struct query *query = NEW(struct query);

    do {
        *query = (struct query){.pending = true, .response = response};
        ares_query(channel, name, ns_c_in, type, on_response, query);
        if (query->pending && condition_wait(&query->answered, NO_DEADLINE) < 0 && query->pending) {
            TAKE(query)->abandoned = true;
            return fail_result(err, -ECANCELED, "look up %s", name);
        }
    } while (query->status == ARES_ETIMEOUT && now_ms() < give_up_at);
    return query->status == ARES_SUCCESS ? 0 : fail_with_status(name, query->status, err);
}
