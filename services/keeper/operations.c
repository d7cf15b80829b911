#include "services/keeper/operations.h"

#include <sys/stat.h>

#include "lib/alloc.h"
#include "lib/list.h"
#include "lib/os/program.h"
#include "schemas/codec/frame.h"
#include "services/keeper/drain.h"
#include "services/keeper/jail/cgroup.h"
#include "services/keeper/jail/network.h"
#include "services/keeper/jail/seccomp.h"
#include "services/keeper/vmm/lease.h"
#include "services/keeper/vmm/vmm.h"

int handle_describe(struct call *call, struct error *err UNUSED)
{
    AUTO_LIST struct list ids = {0};
    struct vmm *vmm;
    struct stat device;
    bool kvm = stat("/dev/kvm", &device) == 0 && S_ISCHR(device.st_mode);

    MAP_EACH (&vmms, vmm)
        list_add(&ids, vmm->id.text);
    frame_encode(&call->reply,
                 MESSAGE(keeper_description, .builds = list_array(&vmm_builds), .kvm = kvm,
                         .vm_ids = list_array(&ids), .leaving = drain_is_requested(),
                         .memory_limit_mib = cgroups_memory_limit_mib()));
    return 0;
}

int handle_lease(struct call *call, struct error *err UNUSED)
{
    const struct keeper_lease *lease = call->request;

    lease_extend(lease->tenure, lease->end_ms);
    if (lease->vacated)
        drain_mark_complete();
    frame_encode(&call->reply, MESSAGE(keeper_status, drain_is_requested()));
    return 0;
}

int handle_launch(struct call *call, struct error *err)
{
    return vmm_launch(call->request, err);
}

int handle_furnish(struct call *call, struct error *err)
{
    return vmm_attach_snapshot(call->request, err);
}

int handle_socket(struct call *call, struct error *err)
{
    const struct keeper_socket *request = call->request;
    struct vmm *vmm;
    int fd;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    TRY(fd = network_socket(vmm->network, SOCK_STREAM, 0, err));
    passed_fds_add(&call->fds, fd);
    return 0;
}

int handle_memory(struct call *call, struct error *err)
{
    const struct keeper_memory *request = call->request;
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    for (const char *const *name = TEXTS("maps", "pagemap", "mem"); *name; name++) {
        int fd = vmm_open_proc(vmm, *name, err);

        TRY(fd);
        passed_fds_add(&call->fds, fd);
    }
    return 0;
}

int handle_cpu(struct call *call, struct error *err)
{
    const struct keeper_cpu *request = call->request;
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    frame_encode(&call->reply, MESSAGE(done, program_cpu_us(vmm->pid)));
    return 0;
}

int handle_seccomp(struct call *call, struct error *err)
{
    const struct keeper_seccomp *request = call->request;
    struct vmm *vmm;
    int length;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    TRY(length = seccomp_filter_length(vmm->pid, err));
    frame_encode(&call->reply, MESSAGE(done, length));
    return 0;
}

static int await_end(struct call *call, const char *vm_id, struct error *err)
{
    struct vmm *vmm;

    /* Another caller may destroy it meanwhile. */
    while ((vmm = map_get(&vmms, vm_id)) && !vmm->cause)
        if (condition_wait(&vmm->ended, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the caller has gone");
    frame_encode(&call->reply,
                 MESSAGE(keeper_ended, .cause = vmm ? vmm->cause : "is gone",
                         .console = vmm ? console_tail(&vmm->console) : "", .with_keeper = !vmm));
    return 0;
}

int handle_wait(struct call *call, struct error *err)
{
    AUTO_WATCH struct event *hangup = fiber_cancel_on_hangup(call->connection);

    return await_end(call, ((const struct keeper_wait *)call->request)->vm_id, err);
}

int handle_kill(struct call *call, struct error *err)
{
    const struct keeper_kill *request = call->request;
    struct vmm *vmm;

    TRY(vmm_find_running(request->vm_id, &vmm, err));
    vmm->kill_reason = vmm->kill_reason ?: xstrdup(request->cause);
    vmm_kill(vmm);
    return 0;
}

int handle_destroy(struct call *call, struct error *err)
{
    const struct keeper_destroy *request = call->request;

    vmm_kill(map_get(&vmms, request->vm_id));
    TRY(await_end(call, request->vm_id, err));
    vmm_free(map_get(&vmms, request->vm_id));
    return 0;
}
