#include "services/api/limits/fair_share.h"

#include <malloc.h>
#include <sys/param.h>

#include "bus/history.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/map.h"
#include "lib/service/settings.h"
#include "services/api/http/connections.h"

/* What a request counts for at least: its stack, and the buffers that a stream passes through. */
#define REQUEST_COST KIB(768)
/* The part of that which it may use for a body or an answer, so that no small one is refused. */
#define ALLOWANCE KIB(256)
/* Half of these are fewer than a node reads at once. */
#define MAX_SNAPSHOT_READS 96
#define TRIM_PERIOD SECONDS(5)
#define WORTH_TRIMMING MIB(16)

struct account {
    char *name;
    int64_t held[RESOURCE_COUNT];
};

static struct {
    const char *name;
    int64_t unheld;
} resources[RESOURCE_COUNT] = {
    [REQUESTS] = {"requests under way (--api-connections)"},
    [MEMORY] = {"memory (--api-memory)"},
    [EVENT_STREAMS] = {"event streams", MAX_HISTORY_READERS},
    [SNAPSHOT_READS] = {"reads of snapshots", MAX_SNAPSHOT_READS},
};

static struct map accounts;
static int64_t least_unheld_memory;

/* malloc keeps what is freed in the middle of its heap until it is asked for it. */
static void trim_after_peaks(void *argument UNUSED)
{
    while (fiber_sleep(TRIM_PERIOD) == 0) {
        if (resources[MEMORY].unheld - least_unheld_memory < WORTH_TRIMMING)
            continue;
        malloc_trim(0);
        least_unheld_memory = resources[MEMORY].unheld;
    }
}

void fair_share_start(void)
{
    resources[REQUESTS].unheld = clients_maximum();
    resources[MEMORY].unheld = least_unheld_memory = setting_bytes(SETTING_API_MEMORY);
    fiber_spawn(trim_after_peaks, NULL);
}

static int64_t cost_of(enum resource resource, int64_t amount)
{
    return resource == MEMORY ? REQUEST_COST + MAX(amount - ALLOWANCE, 0) : amount;
}

/* How much the account's figure changes if the holding's does. */
static int64_t cost_of_change(const struct share *holding, enum resource resource, int64_t change)
{
    int64_t before = holding->amounts[resource];

    return cost_of(resource, before + change) - cost_of(resource, before);
}

static void book(struct account *account, enum resource resource, int64_t cost)
{
    account->held[resource] += cost;
    resources[resource].unheld -= cost;
    least_unheld_memory = MIN(least_unheld_memory, resources[MEMORY].unheld);
}

/* The account may come to hold so many quarters of what it leaves free. */
static int check_share(const struct account *account, enum resource resource, int64_t cost,
                       int quarters, struct error *err)
{
    int64_t left = resources[resource].unheld - cost;

    if (cost == 0 || account->held[resource] + cost <= left * quarters / 4)
        return 0;
    return fail(err, EUSERS, "this would take more than your share of the API's %s",
                resources[resource].name);
}

static struct account *find_account(const char *name)
{
    struct account *account = map_get(&accounts, name);

    if (!account) {
        account = NEW(struct account);
        account->name = xstrdup(name);
        map_put(&accounts, name, account);
    }
    return account;
}

static void forget_if_idle(struct account *account)
{
    if (account->held[REQUESTS] > 0)
        return;
    map_remove(&accounts, account->name);
    free(account->name);
    free(account);
}

int share_open(struct share *holding, const char *account_name, struct error *err)
{
    share_done(holding);

    struct account *account = find_account(account_name);
    if (check_share(account, REQUESTS, 1, 4, err) < 0 ||
        check_share(account, MEMORY, REQUEST_COST, 4, err) < 0) {
        forget_if_idle(account);
        return failed(err);
    }
    *holding = (struct share){account, {[REQUESTS] = 1}};
    book(account, REQUESTS, 1);
    book(account, MEMORY, REQUEST_COST);
    return 0;
}

int share_reserve(struct share *holding, enum resource resource, int64_t amount, struct error *err)
{
    int64_t cost = cost_of_change(holding, resource, amount);

    if (!holding->account)
        return 0;
    /* Large requests leave room for small ones, such as one that would end them. */
    TRY(check_share(holding->account, resource, cost, resource == MEMORY ? 3 : 4, err));
    book(holding->account, resource, cost);
    holding->amounts[resource] += amount;
    return 0;
}

void share_release(struct share *holding, enum resource resource, int64_t amount)
{
    int64_t change = -MIN(amount, holding->amounts[resource]);

    if (!holding->account)
        return;
    book(holding->account, resource, cost_of_change(holding, resource, change));
    holding->amounts[resource] += change;
}

void share_release_except(struct share *holding, int64_t memory)
{
    share_release(holding, MEMORY, MAX(holding->amounts[MEMORY] - memory, 0));
    share_release(holding, EVENT_STREAMS, INT64_MAX);
    share_release(holding, SNAPSHOT_READS, INT64_MAX);
}

void share_done(struct share *holding)
{
    if (!holding->account)
        return;
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++)
        book(holding->account, resource, -cost_of(resource, holding->amounts[resource]));
    forget_if_idle(holding->account);
    *holding = (struct share){0};
}
