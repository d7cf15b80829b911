#include "services/node/space/usage.h"

#include <sys/param.h>

#include "lib/log.h"
#include "lib/text.h"

/* Linux lets dirty pages fill up to a fifth of memory. */
#define MEMORY_PER_DIRTY_BYTE 5

int usage_sample(struct vm *vm, struct error *err)
{
    struct space_usage *usage = &vm->usage;
    AUTO_RECORD const struct vm_usage *now = NULL;

    /* In Kubernetes the keeper is upgraded on its own, and may not know the request yet. */
    if (keeper_request((struct keeper_call){KEEPER_NODE_SOCKET, MESSAGE(keeper_usage, vm->id.text),
                                            TYPE(vm_usage), &now},
                       err) < 0)
        return err->code == ENOSYS ? 0 : failed(err);

    int64_t written =
        usage->is_capturing ? 0 : MAX(now->written_bytes - usage->last.written_bytes, 0);
    usage->written += usage->is_sampled ? written : now->written_bytes;
    usage->recent += usage->is_sampled ? written : 0;
    usage->freed += MAX(usage->last.memory_bytes - now->memory_bytes, 0);
    usage->last = *now;
    usage->is_sampled = true;
    return 0;
}

int usage_end_capture(struct vm *vm, const char *snapshot_id, struct error *err)
{
    int result = usage_sample(vm, err);

    vm->usage.is_capturing = false;
    TRY(result);
    vm->usage.captured = vm->usage.written;
    vm->usage.captured_id = id_copy(snapshot_id);
    return 0;
}

void usage_abandon_capture(struct vm *vm)
{
    struct error err;

    if (vm->usage.is_capturing && !vm->end && usage_sample(vm, &err) < 0)
        log_warning("%s: %s", vm->id.text, err.message);
    vm->usage.is_capturing = false;
}

void usage_mark_durable(struct vm *vm, const char *snapshot_id)
{
    if (text_equal(vm->usage.captured_id.text, snapshot_id))
        vm->usage.stored = vm->usage.captured;
}

struct space_reserve usage_reserve(const struct vm *vm)
{
    const struct space_usage *usage = &vm->usage;
    int64_t memory = MIB(vm->shape.memory_mib);
    int64_t unstored = MIN(usage->written - usage->stored, usage->last.disk_bytes);
    /* A guest that writes may have as much again in its page cache, which a pause flushes. */
    int64_t pending = MIN(unstored, memory / MEMORY_PER_DIRTY_BYTE);
    int64_t freed = vm->driver->writes_freed_memory ? usage->freed : 0;
    int64_t captured = MIN(usage->last.memory_bytes + freed, memory) + pending;

    return (struct space_reserve){.store_bytes = captured, .objects_bytes = captured + unstored};
}
