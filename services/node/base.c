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

#define BOOT_PATIENCE MINUTES(3)
/* More VMs than this, starting at once for each CPU, only delay one another. */
#define RESTORES_PER_CPU 2

static struct map being_made;
static long restoring;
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

static int make_base(const char *id, const char *source, const struct shape *shape,
                     struct lineage lineage, struct error *err)
{
    AUTO_VM struct vm *vm = vm_new(NULL, shape, node.machine);
    int64_t began = now_ms();

    TRY(vm_boot(vm, source, lineage, deadline_in(BOOT_PATIENCE), err));
    if (agent_prime(vm, err) < 0)
        return vm_explain(vm, err);
    TRY(capture_vm(vm, id, lineage, err));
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
    while (restoring >= RESTORES_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN))
        condition_wait(&one_finished, NO_DEADLINE);

    restoring++;
    int result = vm_restore(vm, id.text, lineage, err);
    restoring--;
    condition_broadcast(&one_finished);
    return result;
}
