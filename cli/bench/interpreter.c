/*
 * Measures E2B's run_code("1+1"), as the first cell in a sandbox from the pool and as a later one.
 */
#include <string.h>

#include "cli/bench/benchmarks.h"
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define TEMPLATE "code-interpreter-v1"
#define FILL_TIMEOUT MINUTES(10)
#define LATER_CELLS 10
/* Rounds are limited, because each waits several seconds for the pool to refill. */
#define MAX_ROUNDS 10

/* The status of the warm pool for TEMPLATE. */
struct pool_status {
    bool exists, is_full;
};

struct cells {
    struct samples first, later;
};

static void cells_done(struct cells *cells)
{
    samples_done(&cells->first);
    samples_done(&cells->later);
}

static int get_pool_status(struct pool_status *status, struct error *err)
{
    json_auto_t *pools = NULL;
    json_t *pool;
    size_t index;

    *status = (struct pool_status){0};
    TRY(client_list("/pools", &pools, err));
    json_array_foreach (pools, index, pool) {
        if (text_equal(json_get_text(pool, "template"), TEMPLATE ":latest")) {
            status->exists = true;
            status->is_full =
                json_get_integer(pool, "ready") >= (json_get_integer(pool, "minimum") ?: 1);
            break;
        }
    }
    return 0;
}

static int set_pool(int size, struct error *err)
{
    return client_call(
        (struct api_request){"PUT", "/pools",
                             json_pack("{s:s,s:i}", "template", TEMPLATE, "minimum", size)},
        err);
}

static int wait_for_pool(struct error *err)
{
    int64_t deadline = deadline_in(FILL_TIMEOUT);

    for (struct pool_status pool = {0}; !pool.is_full; fiber_sleep(100)) {
        if (now_ms() > deadline)
            return fail(err, ETIMEDOUT, "the pool of " TEMPLATE " did not fill in time");
        TRY(get_pool_status(&pool, err));
    }
    return 0;
}

static int time_cell(const json_t *sandbox, struct samples *samples, struct error *err)
{
    AUTO_FREE char *host = xasprintf("49999-%s", json_get_text(sandbox, "sandboxID"));
    AUTO_FREE char *token =
        xasprintf("X-Access-Token: %s", json_get_text(sandbox, "envdAccessToken"));
    AUTO_FREE char *events = NULL;
    size_t length;
    FILE *reply = check_allocation(open_memstream(&events, &length));
    int64_t started_at = now_us();
    int result = client_call(
        (struct api_request){"POST", "/execute", json_pack("{s:s}", "code", "1+1"), .header = token,
                             .download = reply, .at_root = true, .host = host},
        err);

    samples_add_time(samples, started_at);
    fclose(reply);
    TRY(result);
    return strstr(events, "\"text\": \"2\"") ? 0 : fail(err, EIO, "1+1 gave %s", events);
}

/* The pool refills during the first cell, as it would in real use, but not during later cells. */
static int time_sandbox(struct cells *cells, struct error *err)
{
    json_auto_t *sandbox = NULL;

    TRY(client_call((struct api_request){"POST", "/sandboxes",
                                         json_pack("{s:s}", "templateID", TEMPLATE),
                                         .reply = &sandbox, .at_root = true},
                    err));
    TRY(time_cell(sandbox, &cells->first, err));
    TRY(bench_wait_for_pools(err));
    TRY(wait_for_pool(err));
    for (int i = 0; i < LATER_CELLS; i++)
        TRY(time_cell(sandbox, &cells->later, err));
    return client_call(
        (struct api_request){"DELETE",
                             API_PATH("/sandboxes/%s", json_get_text(sandbox, "sandboxID")),
                             .at_root = true},
        err);
}

static int measure(struct bench *bench, struct error *err)
{
    AUTO(cells_done) struct cells cells = {0};

    TRY(wait_for_pool(err));
    for (int64_t round = 0; round < bench->rounds && round < MAX_ROUNDS; round++)
        TRY(time_sandbox(&cells, err));
    bench_report(bench, "run_code, first in a pooled sandbox", "ms", &cells.first);
    bench_report(bench, "run_code, later", "ms", &cells.later);
    return 0;
}

int bench_interpreter(struct bench *bench, struct error *err)
{
    struct error cleanup_error;
    struct pool_status before;

    if (template_is_not_made_yet(TEMPLATE)) {
        fprintf(stderr, "Skipped: this benchmark needs sudo berth template pull " TEMPLATE "\n");
        return 0;
    }
    TRY(get_pool_status(&before, err));
    if (!before.exists)
        TRY(set_pool(1, err));

    int result = measure(bench, err);
    if (!before.exists && set_pool(0, &cleanup_error) < 0)
        fprintf(stderr, "berth: the pool of " TEMPLATE " was not removed: %s\n",
                cleanup_error.message);
    return result;
}
