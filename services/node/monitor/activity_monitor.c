#include "services/node/monitor/activity_monitor.h"

#include "common/procfs.h"
#include "lib/alloc.h"
#include "services/node/sandbox/actor.h"
#include "services/node/vm/agent.h"

#define SAMPLE_INTERVAL SECONDS(5)
/* A tenth of one CPU. An idle guest stays well below this, even if it is emulated and polled. */
#define BUSY_US (SAMPLE_INTERVAL * 1000 / 10)
/* Even an idle guest is polled this often, to detect that it has halted. */
#define IDLE_POLL_INTERVAL SECONDS(30)

/* A guest cannot use more CPU than its VMM. Checking the VMM first avoids waking an idle guest. */
static bool vmm_is_idle(struct vm *vm)
{
    AUTO_RECORD const struct done *used = NULL;
    int64_t before = vm->vmm_cpu_us;
    struct error err;

    if (keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_cpu, vm->id.text),
                                            TYPE(done), &used},
                       &err) < 0)
        return false;
    vm->vmm_cpu_us = used->count;
    return used->count - before < BUSY_US;
}

static void sample(void *argument)
{
    AUTO_FREE char *sandbox_id = argument;
    struct sandbox *sandbox = sandbox_find(sandbox_id);
    AUTO(vm_remove_user) struct vm_user user = {0};
    AUTO_BUFFER struct buffer stat = {0};
    struct error err;

    if (!sandbox || sandbox->phase != PHASE_RUNNING || sandbox->vm->paused)
        return;

    struct vm *vm = sandbox->vm;
    vm_add_user(vm, &user);

    bool is_idle = vmm_is_idle(vm);
    if (is_idle && now_ms() < vm->next_poll_at) {
        vm->busy = false;
        return;
    }
    vm->next_poll_at = 0;
    if (agent_read_file_head(vm, "/proc/stat", deadline_in(SAMPLE_INTERVAL), &stat, &err) < 0) {
        vm->busy = false;
        if (sandbox->vm == vm)
            sandbox_mark_unresponsive(sandbox);
        return;
    }

    int64_t used_us = procfs_cpu_us(stat.data ?: "");
    vm->busy = !is_idle && !vm->paused && vm->guest_cpu_us && used_us - vm->guest_cpu_us > BUSY_US;
    vm->guest_cpu_us = used_us;
    vm->next_poll_at = deadline_in(IDLE_POLL_INTERVAL);
}

void activity_monitor_loop(void *argument UNUSED)
{
    while (fiber_sleep(SAMPLE_INTERVAL) == 0) {
        AUTO_OWNING_LIST struct list activations = {0};

        sandboxes_list_activations(&activations);
        for (size_t i = 0; i < activations.count; i++)
            fiber_spawn(sample, xstrdup(((struct activation *)activations.items[i])->sandbox_id));
    }
}
