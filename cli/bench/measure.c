#include "cli/bench/measure.h"

#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "cli/client/table.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define POOL_TIMEOUT MINUTES(2)
/* This is longer than a node's heartbeat interval, and than it takes to start a warm VM. */
#define POOL_STABLE_MS 2500

void samples_add(struct samples *samples, double value)
{
    samples->values = xreallocarray(samples->values, samples->count + 1, sizeof(double));
    samples->values[samples->count++] = value;
}

void samples_add_time(struct samples *samples, int64_t began_us)
{
    samples_add(samples, (double)(now_us() - began_us) / 1000);
}

void samples_done(struct samples *samples)
{
    free(samples->values);
}

static int compare_doubles(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) -
           (*(const double *)left < *(const double *)right);
}

/* Uses the nearest-rank method. */
static json_t *percentile(const struct samples *sorted, size_t percent)
{
    return json_real(sorted->values[(sorted->count * percent + 99) / 100 - 1]);
}

void bench_report(struct bench *bench, const char *measure, const char *unit,
                  struct samples *samples)
{
    if (samples->count == 0)
        return;
    qsort(samples->values, samples->count, sizeof(double), compare_doubles);
    json_array_append_new(
        bench->results, json_pack("{s:s,s:s,s:i,s:o,s:o,s:o}", "measure", measure, "unit", unit,
                                  "samples", (int)samples->count, "p50", percentile(samples, 50),
                                  "p90", percentile(samples, 90), "p99", percentile(samples, 99)));
}

void bench_report_one(struct bench *bench, const char *measure, const char *unit, double value)
{
    bench_report(bench, measure, unit, &(struct samples){&value, 1});
}

int64_t bench_sum(const json_t *objects, const char *member)
{
    int64_t sum = 0;

    for (size_t i = 0; i < json_array_size(objects); i++)
        sum += json_integer_value(json_get_nested(json_array_get(objects, i), member));
    return sum;
}

int bench_wait_for_pools(struct error *err)
{
    int64_t deadline = deadline_in(POOL_TIMEOUT), warm = -1, changed_at = now_ms();

    while (now_ms() < changed_at + POOL_STABLE_MS && now_ms() < deadline) {
        json_auto_t *nodes = NULL;

        TRY(client_list("/nodes", &nodes, err));

        int64_t total = bench_sum(nodes, "warm_vms");
        changed_at = total == warm ? changed_at : now_ms();
        warm = total;
        fiber_sleep(100);
    }
    return 0;
}

int bench_exec(const char *sandbox_id, const char *const *argv, struct error *err)
{
    json_auto_t *result = NULL;
    json_t *command = json_array();

    for (const char *const *argument = argv; *argument; argument++)
        json_array_append_new(command, json_string(*argument));
    TRY(client_call((struct api_request){"POST", API_PATH("/sandboxes/%s:exec", sandbox_id),
                                         json_pack("{s:o}", "command", command), .reply = &result},
                    err));
    if (json_get_integer(result, "exit_code") != 0)
        return fail(err, EIO, "%s failed in %s", argv[0], sandbox_id);
    return 0;
}

void bench_delete_sandbox(struct id *sandbox_id)
{
    struct error err;

    if (*sandbox_id->text && sandbox_delete(sandbox_id->text, &err) < 0)
        fprintf(stderr, "berth: %s was not deleted: %s\n", sandbox_id->text, err.message);
    *sandbox_id->text = '\0';
}
