/* Many sandboxes at once: a burst of creates, what they cost at rest, and rollouts. */
#include <pthread.h>
#include <stdatomic.h>

#include "cli/bench/measure.h"
#include "cli/bench/processes.h"
#include "common/shape.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define CROWD 100
#define POOL_TIMEOUT MINUTES(3)
#define POLL_MS 100
#define BYSTANDER_GAP_MS 100
/* For the guests to write back what their start left dirty. */
#define CALMING_MS SECONDS(40)
#define RESTING_MS SECONDS(20)
#define ROLLOUTS 500
#define ROLLOUTS_AT_ONCE 50

/* Tasks that threads take in turn. */
struct crowd {
    int (*task)(const struct wishes *wishes, struct id *sandbox_id, struct error *err);
    struct wishes wishes;
    int task_count;

    atomic_int taken, finished, failures;
    struct error first_failure;
    struct id sandbox_ids[ROLLOUTS]; /* that each task left */
    double times[ROLLOUTS];
    pthread_t threads[CROWD];
    int thread_count;
};

static void *work(void *argument)
{
    struct crowd *crowd = argument;

    for (int i; (i = crowd->taken++) < crowd->task_count; crowd->finished++) {
        int64_t began = now_us();
        struct error err;

        if (crowd->task(&crowd->wishes, &crowd->sandbox_ids[i], &err) < 0 && crowd->failures++ == 0)
            crowd->first_failure = err;
        crowd->times[i] = (double)(now_us() - began) / 1000;
    }
    api_client_disconnect();
    return NULL;
}

static int crowd_start(struct crowd *crowd, int thread_count, struct error *err)
{
    for (; crowd->thread_count < thread_count; crowd->thread_count++)
        if ((errno = pthread_create(&crowd->threads[crowd->thread_count], NULL, work, crowd)) != 0)
            return fail_errno(err, "start a thread");
    return 0;
}

static void crowd_join(struct crowd *crowd)
{
    while (crowd->thread_count > 0)
        pthread_join(crowd->threads[--crowd->thread_count], NULL);
}

static int crowd_report(struct bench *bench, struct crowd *crowd, const char *measure,
                        struct error *err)
{
    crowd_join(crowd);
    if (crowd->failures)
        return fail(err, EIO, "%d of %d failed, the first so: %s", crowd->failures,
                    crowd->task_count, crowd->first_failure.message);
    bench_report(bench, measure, "ms", &(struct samples){crowd->times, crowd->task_count});
    return 0;
}

static void crowd_done(struct crowd *crowd)
{
    crowd_join(crowd);
    for (int i = 0; i < crowd->task_count; i++)
        bench_discard(&crowd->sandbox_ids[i]);
}

static int arrive(const struct wishes *wishes, struct id *sandbox_id, struct error *err)
{
    return sandbox_create(wishes, sandbox_id, err)
               ?: bench_exec(sandbox_id->text, TEXTS("true"), err);
}

static int roll_out(const struct wishes *wishes, struct id *sandbox_id, struct error *err)
{
    TRY(sandbox_create(wishes, sandbox_id, err));
    TRY(bench_exec(sandbox_id->text, TEXTS("sh", "-c", "test -e prepared && echo 1 > result"),
                   err));
    TRY(sandbox_delete(sandbox_id->text, err));
    *sandbox_id->text = '\0';
    return 0;
}

/* Says how many warm VMs there are then. */
static int await_full_pools(int64_t *warm, struct error *err)
{
    for (int64_t deadline = deadline_in(POOL_TIMEOUT); now_ms() < deadline; fiber_sleep(POLL_MS)) {
        json_auto_t *pools = NULL;

        TRY(client_list("/pools", &pools, err));
        if ((*warm = bench_sum(pools, "ready")) >= bench_sum(pools, "minimum"))
            return 0;
    }
    return fail(err, ETIMEDOUT, "a pool does not fill");
}

static int burst(struct bench *bench, struct crowd *crowd, struct error *err)
{
    AUTO_SAMPLES struct samples commands = {0};
    AUTO_SANDBOX struct id bystander = {""};
    char measure[80];
    int64_t warm = 0;

    TRY(arrive(&crowd->wishes, &bystander, err));
    TRY(bench_settle(err));
    TRY(await_full_pools(&warm, err));
    TRY(crowd_start(crowd, CROWD, err));
    for (; crowd->finished < CROWD; fiber_sleep(BYSTANDER_GAP_MS)) {
        int64_t began = now_us();

        TRY(bench_exec(bystander.text, TEXTS("true"), err));
        samples_add_time(&commands, began);
    }
    TRY(crowd_report(bench, crowd,
                     FORMAT(measure, "100 creates and first commands at once, pool of %ld", warm),
                     err));
    bench_report(bench, "  a running sandbox's command meanwhile", "ms", &commands);
    return 0;
}

static void report_rest(struct bench *bench, const struct list *services, double mib_before)
{
    AUTO_OWNING_LIST struct list vmms = {0};

    fiber_sleep(CALMING_MS);
    processes_of_vmms(&vmms);

    double vmms_ms = processes_cpu_ms(&vmms), services_ms = processes_cpu_ms(services);
    fiber_sleep(RESTING_MS);
    bench_report_one(bench, "at rest, each takes in its VMM", "% of a CPU",
                     (processes_cpu_ms(&vmms) - vmms_ms) / RESTING_MS / (double)vmms.count * 100);
    bench_report_one(bench, "  and in Berth's services", "% of a CPU",
                     (processes_cpu_ms(services) - services_ms) / RESTING_MS / CROWD * 100);
    bench_report_one(bench, "each holds in its VMM (PSS)", "MiB",
                     processes_memory_mib(&vmms) / (double)vmms.count);
    bench_report_one(bench, "  and in Berth's services (PSS)", "KiB",
                     (processes_memory_mib(services) - mib_before) * 1024 / CROWD);
}

int bench_crowd(struct bench *bench, struct error *err)
{
    AUTO(crowd_done) struct crowd crowd = {arrive, .task_count = CROWD};
    AUTO_OWNING_LIST struct list services = {0};
    json_auto_t *nodes = NULL;

    TRY(client_list("/nodes", &nodes, err));
    if (bench_sum(nodes, "capacity.vcpu") <= CROWD ||
        bench_sum(nodes, "capacity.memory_mib") <= (int64_t)CROWD * MIN_MEMORY_MIB) {
        fprintf(stderr,
                "Left out: %d sandboxes need a higher --cpu-overcommit or --memory-overcommit\n",
                CROWD);
        return 0;
    }
    if (bench->state)
        processes_of_services(&services);

    double mib_before = processes_memory_mib(&services);
    TRY(burst(bench, &crowd, err));
    if (bench->state)
        report_rest(bench, &services, mib_before);
    return 0;
}

int bench_rollouts(struct bench *bench, struct error *err)
{
    AUTO_SANDBOX struct id origin = {""};
    json_auto_t *operation = NULL;

    TRY(sandbox_create(&(struct wishes){0}, &origin, err));
    TRY(bench_exec(origin.text, TEXTS("touch", "prepared"), err));
    TRY(client_operate((struct api_request){"POST",
                                            API_PATH("/sandboxes/%s:checkpoint", origin.text),
                                            .reply = &operation},
                       err));
    TRY(bench_settle(err));

    const char *snapshot_id = json_get_text(json_object_get(operation, "result"), "snapshot_id");
    AUTO(crowd_done) struct crowd crowd = {roll_out, {.snapshot = snapshot_id}, ROLLOUTS};
    int64_t began = now_us();

    TRY(crowd_start(&crowd, ROLLOUTS_AT_ONCE, err));
    TRY(crowd_report(bench, &crowd, "500 rollouts from one snapshot, 50 at a time", err));
    bench_report_one(bench, "  their rate", "a second",
                     ROLLOUTS * 1e6 / (double)(now_us() - began));
    return 0;
}
