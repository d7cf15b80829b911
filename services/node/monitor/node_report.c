#include "services/node/monitor/node_report.h"

#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/host/node.h"
#include "services/node/sandbox/sandbox.h"
#include "services/node/start/warm_pool.h"

#define INTERVAL_MS 1000
/* A report costs its hearers by the sandbox, so a long one is not brought forward as far. */
#define MIN_GAP_MS_PER_SANDBOX 10

static struct condition brought_forward;
static int64_t due_at, earliest_at;

/* One for each VMM build that is kept here, and each accelerator that may be used. */
static void list_machines(struct list *names)
{
    AUTO_FREE char *directory = xasprintf("%s/" VMMS_DIRECTORY, setting_text(SETTING_STATE));
    AUTO_OWNING_LIST struct list builds = {0};
    struct error err;

    if (directory_list(directory, &builds, &err) < 0)
        log_warning("%s", err.message);
    for (size_t i = 0; i < builds.count; i++)
        for (const char *const *name = TEXTS("kvm", "emulated"); *name; name++) {
            struct machine machine = {.accelerator = *name, .cpu = node_cpu(*name)};

            if (machine.cpu && text_is_name(builds.items[i]))
                list_add(names, machine_name(&machine, builds.items[i]));
        }
}

static void publish_report(void)
{
    AUTO_OWNING_LIST struct list machines = {0};
    AUTO_OWNING_LIST struct list sandboxes = {0};
    AUTO_LIST struct list warm = {0};

    list_machines(&machines);
    sandboxes_list(&sandboxes);
    warm_pool_list(&warm);

    struct shape used = sandboxes_total();
    struct node_report body = {
        .incarnation = node.instance_id.text,
        .data_address = node.data_address,
        .runtime = node.machine->runtime,
        .accelerator = node.machine->accelerator,
        .runtime_reason = node.runtime_reason,
        .vcpu = (int64_t)((double)sysconf(_SC_NPROCESSORS_ONLN) *
                          setting_ratio(SETTING_CPU_OVERCOMMIT)),
        .memory_mib = node.memory_mib,
        .sandboxes = list_array(&sandboxes),
        .warm = list_array(&warm),
        .machines = list_array(&machines),
        .used_vcpu = used.vcpu,
        .used_memory_mib = used.memory_mib,
        .no_space = space_shortage_reason(),
    };
    bus_publish((struct publication){NODE_REPORTED, setting_text(SETTING_NODE_ID),
                                     .body = MESSAGE_OF(node_report, &body)});
    due_at = deadline_in(INTERVAL_MS);
    earliest_at = deadline_in((int64_t)sandboxes.count * MIN_GAP_MS_PER_SANDBOX);
}

void node_report_loop(void)
{
    for (;;) {
        publish_report();
        while (now_ms() < due_at)
            condition_wait(&brought_forward, due_at);
    }
}

void report_timer_advance(void)
{
    due_at = MIN(due_at, earliest_at);
    condition_broadcast(&brought_forward);
}
