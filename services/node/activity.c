#include "services/node/activity.h"

#include "lib/alloc.h"
#include "schemas/procfs.h"
#include "services/node/agent.h"
#include "services/node/sandbox.h"

#define PERIOD_MS SECONDS(5)
/* Of one CPU. An idle guest stays well below, even emulated and answering these questions. */
#define BUSY_PERCENT 10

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
    if (agent_read_start(vm, "/proc/stat", deadline_in(PERIOD_MS), &stat, &err) < 0) {
        vm->busy = false;
        if (sandbox->vm == vm)
            sandbox_note_silence(sandbox);
        return;
    }

    int64_t used_us = procfs_cpu_us(stat.data ?: "");
    vm->busy =
        !vm->paused && vm->cpu_us && used_us - vm->cpu_us > PERIOD_MS * 1000 * BUSY_PERCENT / 100;
    vm->cpu_us = used_us;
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
