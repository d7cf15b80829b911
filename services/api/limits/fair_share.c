#include "services/api/limits/fair_share.h"

#include <malloc.h>
#include <sys/param.h>

#include "bus/history.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "services/api/http/connections.h"

/* The memory charged for every request: its stack, and the buffers that a stream passes through. */
#define REQUEST_COST KIB(768)
/* That charge covers a body or reply of this size, so a small one is never refused. */
#define ALLOWANCE KIB(256)
/* One account can take half of these, which is fewer than a node serves at once. */
#define MAX_SNAPSHOT_READS 96
#define TRIM_INTERVAL SECONDS(5)
#define TRIM_THRESHOLD MIB(16)

struct account {
    char *name;
    int64_t used[RESOURCE_COUNT];
};

static struct {
    const char *name;
    int64_t available;
} resources[RESOURCE_COUNT] = {
    [REQUESTS] = {"concurrent requests (--api-connections)"},
    [MEMORY] = {"memory (--api-memory)"},
    [EVENT_STREAMS] = {"event streams", MAX_HISTORY_READERS},
    [SNAPSHOT_READS] = {"reads of snapshots", MAX_SNAPSHOT_READS},
};

static struct map accounts;
static int64_t min_available_memory;

/* Returns memory to the system after a peak, since malloc keeps what is freed inside its heap. */
static void trim_after_peaks(void *argument UNUSED)
{
    while (fiber_sleep(TRIM_INTERVAL) == 0) {
        if (resources[MEMORY].available - min_available_memory < TRIM_THRESHOLD)
            continue;
        malloc_trim(0);
        min_available_memory = resources[MEMORY].available;
    }
}

void fair_share_start(void)
{
    resources[REQUESTS].available = clients_maximum();
    resources[MEMORY].available = min_available_memory = setting_bytes(SETTING_API_MEMORY);
    fiber_spawn(trim_after_peaks, NULL);
}

static int64_t cost_of(enum resource resource, int64_t amount)
{
    return resource == MEMORY ? REQUEST_COST + MAX(amount - ALLOWANCE, 0) : amount;
}

/* Returns how much more the account is charged if the request's amount changes by `change`. */
static int64_t cost_of_change(const struct share *share, enum resource resource, int64_t change)
{
    int64_t before = share->amounts[resource];

    return cost_of(resource, before + change) - cost_of(resource, before);
}

static void charge(struct account *account, enum resource resource, int64_t cost)
{
    account->used[resource] += cost;
    resources[resource].available -= cost;
    min_available_memory = MIN(min_available_memory, resources[MEMORY].available);
}

/* Fails if the account would then use more than that percentage of what remains free. */
static int check_share(const struct account *account, enum resource resource, int64_t cost,
                       int max_percent, struct error *err)
{
    int64_t left = resources[resource].available - cost;

    if (cost == 0 || account->used[resource] + cost <= left * max_percent / 100)
        return 0;
    return fail(err, EUSERS, "this would take more than your share of the API's %s",
                resources[resource].name);
}

static struct account *get_account(const char *name)
{
    struct account *account = map_get(&accounts, name);

    if (!account) {
        account = NEW(struct account);
        account->name = xstrdup(name);
        map_put(&accounts, name, account);
    }
    return account;
}

static void free_if_unused(struct account *account)
{
    if (account->used[REQUESTS] > 0)
        return;
    map_remove(&accounts, account->name);
    free(account->name);
    free(account);
}

int share_open(struct share *share, const char *account_name, struct error *err)
{
    share_done(share);

    struct account *account = get_account(account_name);
    if (check_share(account, REQUESTS, 1, 100, err) < 0 ||
        check_share(account, MEMORY, REQUEST_COST, 100, err) < 0) {
        free_if_unused(account);
        return failed(err);
    }
    *share = (struct share){account, {[REQUESTS] = 1}};
    charge(account, REQUESTS, 1);
    charge(account, MEMORY, REQUEST_COST);
    return 0;
}

int share_reserve(struct share *share, enum resource resource, int64_t amount, struct error *err)
{
    int64_t cost = cost_of_change(share, resource, amount);

    if (!share->account)
        return 0;
    /* Large requests must leave memory for the account's small ones, such as one that ends them. */
    TRY(check_share(share->account, resource, cost, resource == MEMORY ? 75 : 100, err));
    charge(share->account, resource, cost);
    share->amounts[resource] += amount;
    return 0;
}

void share_release(struct share *share, enum resource resource, int64_t amount)
{
    int64_t change = -MIN(amount, share->amounts[resource]);

    if (!share->account)
        return;
    charge(share->account, resource, cost_of_change(share, resource, change));
    share->amounts[resource] += change;
}

void share_release_except(struct share *share, int64_t memory)
{
    share_release(share, MEMORY, MAX(share->amounts[MEMORY] - memory, 0));
    share_release(share, EVENT_STREAMS, INT64_MAX);
    share_release(share, SNAPSHOT_READS, INT64_MAX);
}

void share_done(struct share *share)
{
    if (!share->account)
        return;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        charge(share->account, resource, -cost_of(resource, share->amounts[resource]));
    free_if_unused(share->account);
    *share = (struct share){0};
}
