#include "services/node/monitor/activity_monitor.h"

#include "common/procfs.h"
#include "lib/alloc.h"
#include "services/node/sandbox/sandbox.h"
#include "services/node/vm/agent.h"

#define PERIOD_MS SECONDS(5)
/* A tenth of one CPU. An idle guest stays well below, even emulated and answering these questions.
 */
#define BUSY_US (PERIOD_MS * 1000 / 10)
/* Even one that must be idle is asked this often, to notice that it has halted. */
#define IDLE_PERIOD_MS SECONDS(30)

/* The guest can have used no more than its VMM, and a question would wake it. */
static bool must_be_idle(struct vm *vm)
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
    AUTO(vm_leave) struct vm_user user = {0};
    AUTO_BUFFER struct buffer stat = {0};
    struct error err;

    if (!sandbox || sandbox->phase != RUNNING || sandbox->vm->paused)
        return;

    struct vm *vm = sandbox->vm;
    vm_enter(vm, &user);

    bool is_idle = must_be_idle(vm);
    if (is_idle && now_ms() < vm->ask_by) {
        vm->busy = false;
        return;
    }
    vm->ask_by = 0;
    if (agent_read_start(vm, "/proc/stat", deadline_in(PERIOD_MS), &stat, &err) < 0) {
        vm->busy = false;
        if (sandbox->vm == vm)
            sandbox_note_silence(sandbox);
        return;
    }

    int64_t used_us = procfs_cpu_us(stat.data ?: "");
    vm->busy = !is_idle && !vm->paused && vm->guest_cpu_us && used_us - vm->guest_cpu_us > BUSY_US;
    vm->guest_cpu_us = used_us;
    vm->ask_by = deadline_in(IDLE_PERIOD_MS);
}

void activity_sample_for_ever(void *argument UNUSED)
{
    while (fiber_sleep(PERIOD_MS) == 0) {
        AUTO_OWNING_LIST struct list activations = {0};

        sandboxes_list(&activations);
        for (size_t i = 0; i < activations.count; i++)
            fiber_spawn(sample, xstrdup(((struct activation *)activations.items[i])->sandbox_id));
    }
}
