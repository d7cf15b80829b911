/* Measures how long it takes to create a sandbox, and to run a command in it. */
#include "cli/bench/benchmarks.h"
#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "common/keeper_client.h"
#include "lib/async/fiber.h"
#include "schemas/codec/frame.h"
#include "schemas/guest.h"

/* No warm pool has VMs with this much memory. */
#define UNPOOLED_MEMORY "520"
#define COMMANDS_PER_ROUND 10

static int time_creates(struct bench *bench, const struct create_options *create, const char *kind,
                        struct error *err)
{
    AUTO_SAMPLES struct samples created = {0};
    AUTO_SAMPLES struct samples answered = {0};
    char measure[64];

    /* The first round is not counted, because it may have to make a base snapshot. */
    for (int64_t round = -1; round < bench->rounds; round++) {
        AUTO_SANDBOX struct id id = {""};

        if (!create->memory || round < 0)
            TRY(bench_wait_for_pools(err));

        int64_t started_at = now_us();
        TRY(sandbox_create(create, &id, err));
        if (round >= 0)
            samples_add_time(&created, started_at);
        TRY(bench_exec(id.text, TEXTS("true"), err));
        if (round >= 0)
            samples_add_time(&answered, started_at);
    }
    bench_report(bench, FORMAT(measure, "create, %s", kind), "ms", &created);
    bench_report(bench, FORMAT(measure, "create and first command, %s", kind), "ms", &answered);
    return 0;
}

int bench_create(struct bench *bench, struct error *err)
{
    return time_creates(bench, &(struct create_options){0}, "pooled", err);
}

int bench_pool_miss(struct bench *bench, struct error *err)
{
    return time_creates(bench, &(struct create_options){.memory = UNPOOLED_MEMORY}, "pool empty",
                        err);
}

static int save_vm_id(void *vm_id, const char *id UNUSED, const json_t *event,
                      struct error *err UNUSED)
{
    *(struct id *)vm_id = id_copy(json_get_text(event, "subject_id"));
    return 0;
}

/* Connects directly to the guest's agent, with no service in between. */
static int connect_to_agent(const char *sandbox_id, struct stream **agent, struct error *err)
{
    AUTO_FDS struct passed_fds received = {0};
    struct address address;
    struct id vm_id = {""};

    TRY(client_call(
        (struct api_request){
            "GET", API_PATH("/events?follow=false&type=vm.claimed&sandbox_id=%s", sandbox_id),
            .header = "Last-Event-ID: 0", .on_event = save_vm_id, .context = &vm_id},
        err));
    TRY(keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_socket, vm_id.text),
                                            .fds = &received},
                       err));
    TRY(address_parse(&address, GUEST_ADDRESS, AGENT_PORT, err));
    TRY(socket_connect(received.fds[0], &address, deadline_in(SECONDS(10)), err));
    *agent = stream_new(take_fd(&received.fds[0]));
    return 0;
}

static int run_directly(struct stream *agent, struct error *err)
{
    struct id id = id_new("proc_");

    TRY(frame_send(agent, MESSAGE(process_start, id.text, TEXTS("true"), .awaited = true), err));
    TRY(frame_expect(agent, TYPE(process_started), NULL, err));
    return frame_expect(agent, TYPE(process_exited), NULL, err);
}

int bench_commands(struct bench *bench, struct error *err)
{
    AUTO_SAMPLES struct samples through_api = {0};
    AUTO_SAMPLES struct samples direct = {0};
    AUTO_SANDBOX struct id id = {""};
    AUTO_STREAM struct stream *agent = NULL;

    TRY(sandbox_create(&(struct create_options){0}, &id, err));
    TRY(bench_wait_for_pools(err));
    if (bench->state)
        TRY(connect_to_agent(id.text, &agent, err));
    for (int64_t i = 0; i < bench->rounds * COMMANDS_PER_ROUND; i++) {
        int64_t started_at = now_us();

        TRY(bench_exec(id.text, TEXTS("true"), err));
        samples_add_time(&through_api, started_at);
        if (!agent)
            continue;
        /*
         * Let the guest clean up after each command, so that this is not counted in the next one.
         */
        fiber_sleep(5);
        started_at = now_us();
        TRY(run_directly(agent, err));
        samples_add_time(&direct, started_at);
        fiber_sleep(5);
    }
    bench_report(bench, ":exec of true", "ms", &through_api);
    bench_report(bench, "the same, straight to the agent", "ms", &direct);
    return 0;
}
