#include "services/node/monitor/node_report.h"

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/host/node.h"
#include "services/node/host/report_timer.h"
#include "services/node/sandbox/actor.h"
#include "services/node/space/free_space.h"
#include "services/node/start/warm_pool.h"

/* Adds a machine name for each pair of a kept VMM build and an accelerator that can be used. */
static void list_machines(struct list *names)
{
    AUTO_FREE char *directory = xasprintf("%s/" VMMS_DIRECTORY, setting_text(SETTING_STATE));
    AUTO_OWNING_LIST struct list builds = {0};
    struct error err;

    if (directory_list(directory, &builds, &err) < 0)
        log_warning("%s", err.message);
    for (size_t i = 0; i < builds.count; i++)
        for (const char *const *name = TEXTS(ACCELERATOR_KVM, ACCELERATOR_EMULATED); *name;
             name++) {
            struct machine machine = {.accelerator = *name, .cpu = node_cpu(*name)};

            if (machine.cpu && text_is_name(builds.items[i]))
                list_add(names, machine_name(&machine, builds.items[i]));
        }
}

/* Returns the number of sandboxes in the report. */
static size_t publish_report(void)
{
    AUTO_OWNING_LIST struct list machines = {0};
    AUTO_OWNING_LIST struct list sandboxes = {0};
    AUTO_LIST struct list warm = {0};

    list_machines(&machines);
    sandboxes_list_activations(&sandboxes);
    warm_pool_list(&warm);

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
        .used_vcpu = node.used_vcpu,
        .used_memory_mib = node.used_memory_mib,
        .no_space = space_shortage_reason(),
    };
    bus_publish((struct publication){NODE_REPORTED, setting_text(SETTING_NODE_ID),
                                     .body = MESSAGE_OF(node_report, &body)});
    return sandboxes.count;
}

void node_report_loop(void)
{
    for (;;)
        report_timer_wait(publish_report());
}
