#include "services/node/base.h"

#include "lib/digest.h"
#include "lib/log.h"
#include "lib/map.h"
#include "lib/text.h"
#include "schemas/shape.h"
#include "schemas/store.h"
#include "services/node/agent.h"
#include "services/node/capture.h"
#include "services/node/node.h"
#include "services/node/start.h"

#define BOOT_PATIENCE MINUTES(3)

static struct map being_made;
static struct condition one_finished;

/* Named for all that went into it, so that a new kernel, agent or VMM makes a new one. */
static struct id base_id(const char *source, const struct shape *shape)
{
    AUTO_BUFFER struct buffer ingredients = {0};
    struct id id;

    buffer_printf(&ingredients, "%s", kind_name_of(source, shape).text);
    record_encode(&ingredients, MESSAGE_OF(machine, node.machine));
    FORMAT(id.text, "base_%.32s", digest_of(ingredients.data, ingredients.length).text);
    return id;
}

int base_boot(const char *source, const struct shape *shape, struct lineage lineage,
              struct vm **booted, struct error *err)
{
    AUTO_VM struct vm *vm = vm_new(NULL, shape, node.machine);

    TRY(vm_boot(vm, source, lineage, deadline_in(BOOT_PATIENCE), err));
    /* The script is the guest's to break, and that must not keep its owner from the disk. */
    if (agent_start(vm, err) < 0)
        log_warning("%s: %s", vm->id.text, err->message);
    *booted = TAKE(vm);
    return 0;
}

static int make_base(const char *id, const char *source, const struct shape *shape,
                     struct lineage lineage, struct error *err)
{
    AUTO_VM struct vm *vm = vm_new(NULL, shape, node.machine);
    int64_t began = now_ms();

    TRY(vm_boot(vm, source, lineage, deadline_in(BOOT_PATIENCE), err));
    if (agent_start(vm, err) < 0 || agent_prime(vm, err) < 0 ||
        agent_flush(vm, deadline_in(BOOT_PATIENCE), err) < 0)
        return vm_explain(vm, err);
    agent_freeze(vm);
    release_stream(&vm->agent);
    if (capture_write(vm, &(struct capture_plan){id, .frozen = true}, err) < 0)
        return vm_explain(vm, err);
    TRY(capture_hand_over(id, NULL, SNAPSHOT_SEALED, lineage, err));
    log_info("made the base snapshot of %s in %ld ms", kind_name_of(source, shape).text,
             now_ms() - began);
    return 0;
}

static int ensure_base(const char *id, const char *source, const struct shape *shape,
                       struct lineage lineage, struct error *err)
{
    while (map_get(&being_made, id))
        condition_wait(&one_finished, NO_DEADLINE);
    if (store_has_snapshot(id))
        return 0;

    map_put(&being_made, id, &being_made);
    int result = make_base(id, source, shape, lineage, err);
    map_remove(&being_made, id);
    condition_broadcast(&one_finished);
    return result < 0 ? fail_context(err, "boot the template") : 0;
}

int base_restore(const char *source, const struct shape *shape, struct lineage lineage,
                 struct vm **vm, struct error *err)
{
    AUTO_SHIELD bool shield = fiber_shield();
    struct id id = base_id(source, shape);

    TRY(ensure_base(id.text, source, shape, lineage, err));
    if (vm_restore(vm, id.text, lineage, err) == 0)
        return 0;
    if (store_has_snapshot(id.text))
        return failed(err);
    /* A store that is short of room has evicted it meanwhile. */
    TRY(ensure_base(id.text, source, shape, lineage, err));
    return vm_restore(vm, id.text, lineage, err);
}
