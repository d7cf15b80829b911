/* Measures how long checkpoints, rollbacks and forks take, and how much they store. */
#include "cli/bench/benchmarks.h"
#include "cli/bench/processes.h"
#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define DURABLE_TIMEOUT MINUTES(5)
#define POLL_INTERVAL_MS 20
#define LONG_RUN_ROUNDS 100
/* This many rounds at the start of the long run are compared with as many at its end. */
#define COMPARED_ROUNDS 10
#define FORKS 20

#define IN_MEMORY "/dev/shm/changing"
#define ON_DISK "changing"

struct costs {
    struct samples total, stopped, stored;
};

static void costs_done(struct costs *costs)
{
    samples_done(&costs->total);
    samples_done(&costs->stopped);
    samples_done(&costs->stored);
}

static void report_costs(struct bench *bench, const char *scenario, struct costs *costs)
{
    char measure[128];

    bench_report(bench, FORMAT(measure, "checkpoint, %s", scenario), "ms", &costs->total);
    bench_report(bench, "  guest stopped", "ms", &costs->stopped);
    bench_report(bench, "  stored", "MiB", &costs->stored);
}

/* Writes random bytes, which do not compress, over part of a file. */
static int write_random(const char *sandbox_id, const char *path, int64_t at_mib, int64_t mib,
                        struct error *err)
{
    AUTO_FREE char *script =
        xasprintf("dd if=/dev/urandom of=%s bs=1M seek=%ld count=%ld conv=notrunc iflag=fullblock",
                  path, at_mib, mib);

    return bench_exec(sandbox_id, TEXTS("sh", "-c", script), err);
}

/* Like sandbox_run_action, and adds the time that it took to `times`. */
static int time_action(const char *sandbox_id, const char *verb, json_t *body,
                       struct samples *times, json_t **result, struct error *err)
{
    int64_t started_at = now_us();

    TRY(sandbox_run_action(sandbox_id, verb, body, result, err));
    samples_add_time(times, started_at);
    return 0;
}

static int wait_until_durable(const char *snapshot_id, struct samples *stored, struct error *err)
{
    int64_t deadline = deadline_in(DURABLE_TIMEOUT);
    json_auto_t *snapshot = NULL;

    for (; now_ms() < deadline; fiber_sleep(POLL_INTERVAL_MS)) {
        TRY(client_call(
            (struct api_request){"GET", API_PATH("/snapshots/%s", snapshot_id), .reply = &snapshot},
            err));
        if (json_is_true(json_object_get(snapshot, "durable"))) {
            samples_add(stored, (double)json_get_integer(snapshot, "stored_bytes") / MIB(1));
            return 0;
        }
    }
    return fail(err, ETIMEDOUT, "%s did not become durable", snapshot_id);
}

static int checkpoint(const char *sandbox_id, struct costs *costs, struct id *snapshot_id,
                      struct error *err)
{
    json_auto_t *result = NULL;

    TRY(time_action(sandbox_id, "checkpoint", NULL, &costs->total, &result, err));
    samples_add(&costs->stopped, (double)json_get_integer(result, "guest_stopped_us") / 1000);
    *snapshot_id = id_copy(json_get_text(result, "snapshot_id"));
    return wait_until_durable(snapshot_id->text, &costs->stored, err);
}

static int measure_small_change(struct bench *bench, const char *memory, const char *path,
                                struct error *err)
{
    AUTO(costs_done) struct costs first = {0};
    AUTO(costs_done) struct costs costs = {0};
    AUTO_SANDBOX struct id id = {""};
    struct id snapshot;
    char scenario[64];

    TRY(sandbox_create(&(struct create_options){.memory = memory}, &id, err));
    TRY(checkpoint(id.text, &first, &snapshot, err));
    TRY(bench_wait_for_pools(err));
    for (int64_t round = 0; round < bench->rounds; round++) {
        TRY(write_random(id.text, path, 0, 5, err));
        TRY(checkpoint(id.text, &costs, &snapshot, err));
    }
    report_costs(bench,
                 FORMAT(scenario, "5 MiB changed %s, %s MiB guest",
                        text_equal(path, ON_DISK) ? "on disk" : "in memory", memory),
                 &costs);
    return 0;
}

int bench_checkpoint(struct bench *bench, struct error *err)
{
    TRY(measure_small_change(bench, "512", IN_MEMORY, err));
    return measure_small_change(bench, "4096", IN_MEMORY, err);
}

int bench_checkpoint_of_files(struct bench *bench, struct error *err)
{
    return measure_small_change(bench, "512", ON_DISK, err);
}

int bench_long_run(struct bench *bench, struct error *err)
{
    AUTO(costs_done) struct costs first = {0}, early = {0}, middle = {0}, late = {0};
    AUTO_SAMPLES struct samples to_second = {0}, to_last = {0};
    AUTO_SANDBOX struct id id = {""};
    struct id second = {""}, latest;

    TRY(sandbox_create(&(struct create_options){.memory = "1024"}, &id, err));
    TRY(write_random(id.text, IN_MEMORY, 0, 300, err));
    TRY(checkpoint(id.text, &first, &latest, err));
    for (int round = 2; round <= LONG_RUN_ROUNDS; round++) {
        struct costs *costs = &middle;

        if (round < 2 + COMPARED_ROUNDS)
            costs = &early;
        else if (round > LONG_RUN_ROUNDS - COMPARED_ROUNDS)
            costs = &late;
        TRY(write_random(id.text, IN_MEMORY, round * 5 % 300, 5, err));
        TRY(checkpoint(id.text, costs, &latest, err));
        if (round == 2)
            second = latest;
    }
    for (int round = 0; round < COMPARED_ROUNDS; round++) {
        TRY(time_action(id.text, "rollback", json_pack("{s:s}", "snapshot_name", second.text),
                        &to_second, NULL, err));
        TRY(time_action(id.text, "rollback", json_pack("{s:s}", "snapshot_name", latest.text),
                        &to_last, NULL, err));
    }
    report_costs(bench, "300 MiB dirty, 2nd to 11th", &early);
    report_costs(bench, "300 MiB dirty, 12th to 90th", &middle);
    report_costs(bench, "300 MiB dirty, 91st to 100th", &late);
    bench_report(bench, "rollback to the 2nd", "ms", &to_second);
    bench_report(bench, "rollback to the 100th", "ms", &to_last);
    return 0;
}

static double vmm_memory(const struct bench *bench)
{
    AUTO_OWNING_LIST struct list vmms = {0};

    if (bench->state)
        processes_of_vmms(&vmms);
    return processes_memory_mib(&vmms);
}

static void delete_all(json_t **ids)
{
    for (size_t i = 0; i < json_array_size(*ids); i++) {
        struct id id = id_copy(json_string_value(json_array_get(*ids, i)));

        bench_delete_sandbox(&id);
    }
    json_decref(*ids);
}

int bench_fork(struct bench *bench, struct error *err)
{
    AUTO(delete_all) json_t *children = NULL;
    AUTO_SAMPLES struct samples suspends = {0}, wakes = {0}, forks = {0}, stored = {0};
    AUTO_SANDBOX struct id id = {""};
    json_auto_t *result = NULL;

    TRY(sandbox_create(&(struct create_options){0}, &id, err));
    TRY(bench_wait_for_pools(err));
    for (int64_t round = 0; round < bench->rounds; round++) {
        TRY(time_action(id.text, "suspend", NULL, &suspends, NULL, err));
        TRY(time_action(id.text, "wake", NULL, &wakes, NULL, err));
    }
    TRY(write_random(id.text, IN_MEMORY, 0, 100, err));

    double before = vmm_memory(bench);
    TRY(time_action(id.text, "fork", json_pack("{s:i}", "count", FORKS), &forks, &result, err));
    children = json_incref(json_object_get(result, "sandbox_ids"));
    TRY(wait_until_durable(json_get_text(result, "snapshot_id"), &stored, err));
    for (size_t i = 0; i < FORKS; i++)
        TRY(bench_exec(json_string_value(json_array_get(children, i)),
                       TEXTS("cp", IN_MEMORY, "/dev/null"), err));
    bench_report(bench, "suspend", "ms", &suspends);
    bench_report(bench, "wake", "ms", &wakes);
    bench_report(bench, "20 forks of a guest that holds 100 MiB", "ms", &forks);
    bench_report(bench, "  stored for all", "MiB", &stored);
    if (bench->state)
        bench_report_one(bench, "  memory of each once it has read that (PSS)", "MiB",
                         (vmm_memory(bench) - before) / FORKS);
    return 0;
}
