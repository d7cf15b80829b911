#include "services/node/salvage.h"

#include "lib/alloc.h"
#include "lib/log.h"
#include "services/node/capture.h"

#define RETRY_MS SECONDS(30)
#define ATTEMPTS 20

struct wreck {
    struct vm *vm;
    const struct sandbox_spec *spec;
};

/* The snapshot is named for the VM, so a later run of this service can finish what this began. */
static int keep_disk(const struct wreck *wreck, struct error *err)
{
    const struct sandbox_spec *spec = wreck->spec;
    struct id id = id_with_prefix("snap_", wreck->vm->id.text);
    struct lineage lineage = {.org_id = spec->org_id};
    struct publication superseded = {
        SANDBOX_SUPERSEDED, spec->sandbox_id, lineage,
        MESSAGE(salvage, spec->sandbox_id, spec->generation, id.text, spec->shape)};

    TRY(keeper_ask((struct keeper_call){KEEPER_NODE_SOCKET,
                                        MESSAGE(keeper_destroy, wreck->vm->id.text),
                                        TYPE(keeper_ended)},
                   err));
    TRY(capture_write(wreck->vm, &(struct capture_plan){id.text, .disk_only = true, .ended = true},
                      err));
    TRY(capture_hand_over(id.text, spec->org_id, SNAPSHOT_SEALED, lineage, err));
    TRY(bus_publish_until(superseded, SANDBOX_SALVAGED, NO_DEADLINE, NULL, err));
    log_info("kept the disk of generation %ld of %s as %s", spec->generation, spec->sandbox_id,
             id.text);
    /* It may have become durable before there was a record to say so. */
    return capture_hand_over(id.text, spec->org_id, SNAPSHOT_SEALED, lineage, err);
}

static void salvage(void *argument)
{
    AUTO_FREE struct wreck *wreck = argument;
    struct error err;

    for (int left = ATTEMPTS; left > 0 && keep_disk(wreck, &err) < 0; left--) {
        log_warning("keep the disk of %s: %s", wreck->spec->sandbox_id, err.message);
        fiber_sleep(RETRY_MS);
    }
    vm_destroy(wreck->vm);
    record_free(wreck->spec);
}

void salvage_start(const char *vm_id, const struct vm_record *record)
{
    struct wreck *wreck = NEW(struct wreck);

    *wreck = (struct wreck){vm_new(vm_id, record->spec->shape, record->machine),
                            record_copy(MESSAGE_OF(sandbox_spec, record->spec))};
    wreck->vm->snapshot_id = id_copy(record->latest_id ?: record->snapshot_id);
    fiber_spawn(salvage, wreck);
}
