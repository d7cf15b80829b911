/* `berth bench`: runs benchmarks against a running stack, and prints their results. */
#include "cli/bench/benchmarks.h"
#include "cli/client/profile.h"
#include "cli/client/table.h"
#include "cli/commands.h"
#include "lib/service/settings.h"
#include "lib/text.h"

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

static const struct benchmark *find_benchmark(const char *name)
{
    for (size_t i = 0; i < COUNT(benchmarks); i++)
        if (text_equal(benchmarks[i].name, name))
            return &benchmarks[i];
    usage_error("there is no benchmark '%s'; see berth bench --help", name);
}

int command_bench(struct invocation *invocation, struct error *err)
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
        {"rounds", 'n', "N", "Samples to take of each measure; 20 by default", .value = &rounds},
        JSON_OPTION(as_json),
        {0}};

    buffer_printf(&summary,
                  "Measures a stack, which should be otherwise idle. Run as root on the stack's "
                  "host, it also\n"
                  "measures processes and memory. By default it runs all of these benchmarks:\n"
                  " ");
    for (size_t i = 0; i < COUNT(benchmarks); i++)
        buffer_printf(&summary, " %s", benchmarks[i].name);

    const struct usage usage = {"berth bench [OPTIONS] [BENCHMARK...]", summary.data,
                                .max_operands = UNLIMITED_OPERANDS};
    for (const char *const *name = command_parse(invocation, &usage, options); *name; name++)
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
    table_print(columns, results, as_json);
    return 0;
}
