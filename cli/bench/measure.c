#include "cli/bench/measure.h"

#include "cli/client/profile.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/service/settings.h"

#define POOL_TIMEOUT MINUTES(2)
/* Longer than a node takes between heartbeats, or to make a warm VM. */
#define POOL_STABLE_MS 2500

static const struct benchmark {
    const char *name;
    int (*run)(struct bench *bench, struct error *err);
} benchmarks[] = {
    {"create", bench_create},
    {"miss", bench_pool_miss},
    {"exec", bench_commands},
    {"memory", bench_memory},
    {"checkpoint", bench_checkpoint},
    {"checkpoint-files", bench_checkpoint_of_files},
    {"long-run", bench_long_run},
    {"fork", bench_fork},
    {"egress", bench_egress},
    {"past", bench_snapshot_files},
    {"interpreter", bench_interpreter},
    {"e2b", bench_e2b},
    {"crowd", bench_crowd},
    {"rollouts", bench_rollouts},
};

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

/* By nearest rank. */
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
    return json_get_integer(result, "exit_code")
               ? fail(err, EIO, "%s failed in %s", argv[0], sandbox_id)
               : 0;
}

void bench_delete_sandbox(struct id *sandbox_id)
{
    struct error err;

    if (*sandbox_id->text && sandbox_delete(sandbox_id->text, &err) < 0)
        fprintf(stderr, "berth: %s was not deleted: %s\n", sandbox_id->text, err.message);
    *sandbox_id->text = '\0';
}

static const struct benchmark *find_benchmark(const char *name)
{
    for (size_t i = 0; i < COUNT(benchmarks); i++)
        if (text_equal(benchmarks[i].name, name))
            return &benchmarks[i];
    usage_error("there is no benchmark '%s'; see berth bench --help", name);
}

int command_bench(int argc, char **argv, struct error *err)
{
    static const struct column columns[] = {
        {"MEASURE", "measure"},
        {"UNIT", "unit"},
        {"P50", "p50"},
        {"P90", "p90"},
        {"P99", "p99"},
        {"SAMPLES", "samples"},
        {0},
    };
    AUTO_BUFFER struct buffer summary = {0};
    AUTO_LIST struct list chosen = {0};
    json_auto_t *results = json_array();
    struct bench bench = {.results = results};
    const struct profile *profile;
    const char *rounds = "20";
    bool as_json = false;
    const struct option_row options[] = {
        {"rounds", 'n', "N", "Samples of each measure; 20 by default", .value = &rounds},
        JSON_OPTION(as_json),
        {0}};

    buffer_printf(
        &summary,
        "Measures a stack that has nothing else to do. As root on its host, it also measures\n"
        "what the API does not show. All benchmarks run by default:\n ");
    for (size_t i = 0; i < COUNT(benchmarks); i++)
        buffer_printf(&summary, " %s", benchmarks[i].name);

    const struct usage usage = {"berth bench [OPTIONS] [BENCHMARK...]", summary.data, 0,
                                UNLIMITED_OPERANDS};
    for (const char *const *name = settings_parse(PROGRAM_CLIENT, &usage, options, argc, argv);
         *name; name++)
        list_add(&chosen, find_benchmark(*name));
    if (!text_to_integer(rounds, 1, 100000, &bench.rounds))
        usage_error("--rounds must be a whole number from 1 to 100000");
    TRY(profile_load(&profile, err));
    bench.state = geteuid() == 0 ? profile->state : NULL;
    setting_override(SETTING_STATE, bench.state);

    for (size_t i = 0; i < (chosen.count ?: COUNT(benchmarks)); i++) {
        const struct benchmark *benchmark = chosen.count ? chosen.items[i] : &benchmarks[i];

        fprintf(stderr, "Measuring %s\n", benchmark->name);
        if (benchmark->run(&bench, err) < 0)
            return fail_context(err, "%s", benchmark->name);
    }
    return table_print(columns, results, as_json);
}
