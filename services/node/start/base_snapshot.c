#include "services/node/start/base_snapshot.h"

#include "common/shape.h"
#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/text.h"
#include "services/node/drivers/drivers.h"
#include "services/node/host/node.h"
#include "services/node/snapshot/capture.h"
#include "services/node/start/boot.h"
#include "services/node/start/restore.h"
#include "services/node/start/stage.h"
#include "services/node/start/start_network.h"
#include "services/node/vm/agent.h"
#include "services/node/vm/vmm.h"

#define MAX_RESTORE_ATTEMPTS 2

/* The base snapshot of one template at one size. */
struct base {
    struct id source;
    struct shape shape;
    int64_t replaced; /* how many earlier ones have failed to restore */
    /* It was just created and has never been restored, so replacing it would not help. */
    bool never_restored;

    size_t waiting_sandboxes;
    /* A VM that has booted before the template's download ended, and that one of those can take. */
    struct vm *early_vm;

    bool in_progress;
    int64_t attempts;               /* how many have ended */
    struct id trace, cause, org_id; /* of the request that it is being created for */
    struct error failure;           /* of the last attempt; its code is 0 after a success */
};

static struct map bases;
static struct condition base_finished;

static struct base *base_get(const char *source, const struct shape *shape)
{
    struct vm_kind kind = vm_kind_of(source, shape);
    struct base *base = map_get(&bases, kind.text);

    if (!base) {
        base = NEW(struct base);
        base->source = id_copy(source);
        base->shape = *shape;
        map_put(&bases, kind.text, base);
    }
    return base;
}

/*
 * The id is a digest of everything that the snapshot depends on, so a new kernel, agent or VMM gets
 * a new one. So does a replacement, because running VMs may still map the old memory.
 */
static struct id base_id(const struct base *base)
{
    AUTO_BUFFER struct buffer inputs = {0};
    struct id id;

    buffer_printf(&inputs, "%s %ld ", vm_kind_of(base->source.text, &base->shape).text,
                  base->replaced);
    record_encode(&inputs, MESSAGE_OF(machine, node.machine));
    FORMAT(id.text, "base_%.32s", digest_of(inputs.data, inputs.length).text);
    return id;
}

static int run_start_script(struct vm *vm, bool *had_network, struct error *err)
{
    AUTO_START_NETWORK struct start_network network = {0};

    TRY(start_network_connect(&network, vm, err));
    *had_network = network.vm != NULL;
    TRY(agent_await_services(vm, err));
    return agent_run_start_script(vm, err);
}

/*
 * A capture must wait for the template's download, so a waiting sandbox gets the VM instead. It
 * never gets one that has had the build's network, which the gateway may not have taken away yet.
 */
static int create_base(struct base *base, struct trace_context trace, struct error *err)
{
    AUTO_VM struct vm *vm = driver_new_vm(NULL, &base->shape, node.machine);
    struct id id = base_id(base);
    int64_t began = now_ms();
    bool had_network;

    vm->may_start_lazily = base->waiting_sandboxes > 0;
    TRY(vm_boot(vm, base->source.text, trace, deadline_in(BOOT_TIMEOUT), err));
    if (run_start_script(vm, &had_network, err) < 0)
        return vm_explain_failure(vm, err);
    if (vm_is_incomplete(vm) && base->waiting_sandboxes > 0 && !base->early_vm && !had_network) {
        base->early_vm = TAKE(vm);
        return 0;
    }
    if (agent_prime(vm, err) < 0 || agent_flush(vm, deadline_in(BOOT_TIMEOUT), err) < 0 ||
        stage_complete(vm, err) < 0)
        return vm_explain_failure(vm, err);
    agent_freeze(vm);
    release_stream(&vm->agent);
    if (capture_write(vm, &(struct capture_plan){id.text, .frozen = true}, err) < 0)
        return vm_explain_failure(vm, err);
    TRY(capture_submit(id.text, NULL, SNAPSHOT_SEALED, trace, err));
    log_info("made the base snapshot of %s in %ld ms",
             vm_kind_of(base->source.text, &base->shape).text, now_ms() - began);
    return 0;
}

static const char *text_or_null(const struct id *id)
{
    return *id->text ? id->text : NULL;
}

static void create_in_background(void *argument)
{
    struct base *base = argument;
    struct trace_context trace = {text_or_null(&base->trace), text_or_null(&base->cause),
                                  text_or_null(&base->org_id)};
    struct error err;

    base->failure = create_base(base, trace, &err) < 0 ? err : (struct error){0};
    base->in_progress = false;
    base->attempts++;
    condition_broadcast(&base_finished);
}

/*
 * Creates the snapshot if it is missing. If the caller is canceled, that continues for later
 * sandboxes.
 */
static int ensure_base(struct base *base, struct trace_context trace, struct error *err)
{
    if (!base->in_progress) {
        if (store_has_snapshot(base_id(base).text))
            return 0;
        base->in_progress = base->never_restored = true;
        base->trace = id_copy(trace.trace_id);
        base->cause = id_copy(trace.cause_id);
        base->org_id = id_copy(trace.org_id);
        fiber_spawn(create_in_background, base);
    }
    for (int64_t attempts = base->attempts; base->attempts == attempts;)
        if (condition_wait(&base_finished, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "interrupted while the template boots");
    if (base->failure.code)
        return fail(err, base->failure.code, "boot the template: %s", base->failure.message);
    return 0;
}

/* Waits until the snapshot exists, or until there is an early VM, which it then gives in `*vm`. */
static int await_base_or_vm(struct base *base, bool is_awaited, struct trace_context trace,
                            struct vm **vm, struct error *err)
{
    int result;

    base->waiting_sandboxes += is_awaited;
    do {
        result = ensure_base(base, trace, err);
        if (result == 0 && is_awaited)
            *vm = TAKE(base->early_vm);
    } while (result == 0 && !*vm && !store_has_snapshot(base_id(base).text));
    base->waiting_sandboxes -= is_awaited;
    if (base->waiting_sandboxes == 0)
        release_vm(&base->early_vm);
    return result;
}

int base_snapshot_restore(const char *source, const struct shape *shape, bool is_awaited,
                          struct trace_context trace, struct vm **vm, struct error *err)
{
    struct base *base = base_get(source, shape);

    for (;;) {
        int64_t replaced = base->replaced;

        /*
         * A failure may be temporary: for example, a full store may just have evicted the snapshot.
         */
        for (int attempt = 0; attempt < MAX_RESTORE_ATTEMPTS; attempt++) {
            TRY(await_base_or_vm(base, is_awaited, trace, vm, err));
            if (*vm)
                return 0;

            struct id id = base_id(base);
            if (vm_restore(vm, id.text, false, trace, err) == 0) {
                base->never_restored = false;
                return 0;
            }
            if (fiber_sleep(0) < 0)
                return failed(err);
        }
        if (base->replaced != replaced)
            continue;
        /* A full store or an unreachable keeper does not mean that the snapshot is bad. */
        if (base->never_restored || base->in_progress || err->code == ENOSPC ||
            err->code == ENOLINK)
            return failed(err);
        log_warning("replacing the base snapshot of %s: %s", vm_kind_of(source, shape).text,
                    err->message);
        base->replaced++;
    }
}
