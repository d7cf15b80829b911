/* Measures many sandboxes at once: a burst of creates, their cost while idle, and rollouts. */
#include <pthread.h>
#include <stdatomic.h>

#include "cli/bench/benchmarks.h"
#include "cli/bench/processes.h"
#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "common/shape.h"
#include "lib/async/fiber.h"

#define BURST_SIZE 100
#define POOL_TIMEOUT MINUTES(3)
#define POLL_INTERVAL_MS 100
#define COMMAND_INTERVAL_MS 100
/* Time for the guests to write back the pages that they dirtied while starting. */
#define WRITEBACK_DELAY_MS SECONDS(40)
#define IDLE_SAMPLE_MS SECONDS(20)
#define ROLLOUTS 500
#define ROLLOUTS_AT_ONCE 50

/* A batch of identical tasks, which several threads work through. */
struct batch {
    int (*task)(const struct create_options *create, struct id *sandbox_id, struct error *err);
    struct create_options create;
    int task_count;

    atomic_int next_task, finished, failures;
    struct error first_failure;
    struct id sandbox_ids[ROLLOUTS]; /* the sandbox that each task left running, if any */
    double times[ROLLOUTS];
    pthread_t threads[BURST_SIZE];
    int thread_count;
};

static void *run_tasks(void *argument)
{
    struct batch *batch = argument;

    for (int i; (i = batch->next_task++) < batch->task_count; batch->finished++) {
        int64_t started_at = now_us();
        struct error err;

        if (batch->task(&batch->create, &batch->sandbox_ids[i], &err) < 0 && batch->failures++ == 0)
            batch->first_failure = err;
        batch->times[i] = (double)(now_us() - started_at) / 1000;
    }
    api_client_disconnect();
    return NULL;
}

static int batch_start(struct batch *batch, int thread_count, struct error *err)
{
    for (; batch->thread_count < thread_count; batch->thread_count++)
        if ((errno =
                 pthread_create(&batch->threads[batch->thread_count], NULL, run_tasks, batch)) != 0)
            return fail_errno(err, "start a thread");
    return 0;
}

static void batch_join(struct batch *batch)
{
    while (batch->thread_count > 0)
        pthread_join(batch->threads[--batch->thread_count], NULL);
}

static int batch_report(struct bench *bench, struct batch *batch, const char *measure,
                        struct error *err)
{
    batch_join(batch);
    if (batch->failures)
        return fail(err, EIO, "%d of %d tasks failed; the first error was: %s", batch->failures,
                    batch->task_count, batch->first_failure.message);
    bench_report(bench, measure, "ms", &(struct samples){batch->times, batch->task_count});
    return 0;
}

static void batch_done(struct batch *batch)
{
    batch_join(batch);
    for (int i = 0; i < batch->task_count; i++)
        bench_delete_sandbox(&batch->sandbox_ids[i]);
}

static int create_and_exec(const struct create_options *create, struct id *sandbox_id,
                           struct error *err)
{
    TRY(sandbox_create(create, sandbox_id, err));
    return bench_exec(sandbox_id->text, TEXTS("true"), err);
}

static int run_rollout(const struct create_options *create, struct id *sandbox_id,
                       struct error *err)
{
    TRY(sandbox_create(create, sandbox_id, err));
    TRY(bench_exec(sandbox_id->text, TEXTS("sh", "-c", "test -e prepared && echo 1 > result"),
                   err));
    TRY(sandbox_delete(sandbox_id->text, err));
    *sandbox_id->text = '\0';
    return 0;
}

/* `warm` gets the number of warm VMs once the pools are full. */
static int wait_for_full_pools(int64_t *warm, struct error *err)
{
    for (int64_t deadline = deadline_in(POOL_TIMEOUT); now_ms() < deadline;
         fiber_sleep(POLL_INTERVAL_MS)) {
        json_auto_t *pools = NULL;

        TRY(client_list("/pools", &pools, err));
        *warm = bench_sum(pools, "ready");
        if (*warm >= bench_sum(pools, "minimum"))
            return 0;
    }
    return fail(err, ETIMEDOUT, "a warm pool did not fill in time");
}

static int burst(struct bench *bench, struct batch *batch, struct error *err)
{
    AUTO_SAMPLES struct samples commands = {0};
    AUTO_SANDBOX struct id running = {""};
    char measure[80];
    int64_t warm = 0;

    TRY(create_and_exec(&batch->create, &running, err));
    TRY(bench_wait_for_pools(err));
    TRY(wait_for_full_pools(&warm, err));
    TRY(batch_start(batch, BURST_SIZE, err));
    for (; batch->finished < BURST_SIZE; fiber_sleep(COMMAND_INTERVAL_MS)) {
        int64_t started_at = now_us();

        TRY(bench_exec(running.text, TEXTS("true"), err));
        samples_add_time(&commands, started_at);
    }
    TRY(batch_report(bench, batch,
                     FORMAT(measure, "100 creates and first commands at once, pool of %ld", warm),
                     err));
    bench_report(bench, "  a running sandbox's command meanwhile", "ms", &commands);
    return 0;
}

static void report_idle_usage(struct bench *bench, const struct list *services, double mib_before)
{
    AUTO_OWNING_LIST struct list vmms = {0};

    fiber_sleep(WRITEBACK_DELAY_MS);
    processes_of_vmms(&vmms);

    double vmms_ms = processes_cpu_ms(&vmms), services_ms = processes_cpu_ms(services);
    fiber_sleep(IDLE_SAMPLE_MS);
    bench_report_one(bench, "CPU use of each idle VMM", "% of a CPU",
                     (processes_cpu_ms(&vmms) - vmms_ms) / IDLE_SAMPLE_MS / (double)vmms.count *
                         100);
    bench_report_one(bench, "  and in Berth's services", "% of a CPU",
                     (processes_cpu_ms(services) - services_ms) / IDLE_SAMPLE_MS / BURST_SIZE *
                         100);
    bench_report_one(bench, "each holds in its VMM (PSS)", "MiB",
                     processes_memory_mib(&vmms) / (double)vmms.count);
    bench_report_one(bench, "  and in Berth's services (PSS)", "KiB",
                     (processes_memory_mib(services) - mib_before) * 1024 / BURST_SIZE);
}

int bench_crowd(struct bench *bench, struct error *err)
{
    AUTO(batch_done) struct batch batch = {create_and_exec, .task_count = BURST_SIZE};
    AUTO_OWNING_LIST struct list services = {0};
    json_auto_t *nodes = NULL;

    TRY(client_list("/nodes", &nodes, err));
    if (bench_sum(nodes, "capacity.vcpu") <= BURST_SIZE ||
        bench_sum(nodes, "capacity.memory_mib") <= (int64_t)BURST_SIZE * MIN_MEMORY_MIB) {
        fprintf(stderr,
                "Skipped: %d sandboxes need a higher --cpu-overcommit or --memory-overcommit\n",
                BURST_SIZE);
        return 0;
    }
    if (bench->state)
        processes_of_services(&services);

    double mib_before = processes_memory_mib(&services);
    TRY(burst(bench, &batch, err));
    if (bench->state)
        report_idle_usage(bench, &services, mib_before);
    return 0;
}

int bench_rollouts(struct bench *bench, struct error *err)
{
    AUTO_SANDBOX struct id source = {""};
    json_auto_t *result = NULL;

    TRY(sandbox_create(&(struct create_options){0}, &source, err));
    TRY(bench_exec(source.text, TEXTS("touch", "prepared"), err));
    TRY(sandbox_run_action(source.text, "checkpoint", NULL, &result, err));
    TRY(bench_wait_for_pools(err));

    const char *snapshot_id = json_get_text(result, "snapshot_id");
    AUTO(batch_done) struct batch batch = {run_rollout, {.snapshot = snapshot_id}, ROLLOUTS};
    int64_t started_at = now_us();

    TRY(batch_start(&batch, ROLLOUTS_AT_ONCE, err));
    TRY(batch_report(bench, &batch, "500 rollouts from one snapshot, 50 at a time", err));
    bench_report_one(bench, "  their rate", "a second",
                     ROLLOUTS * 1e6 / (double)(now_us() - started_at));
    return 0;
}
