#include "services/node/host/node.h"

#include "lib/alloc.h"
#include "lib/text.h"
#include "services/node/host/arch.h"

struct node node;

/* A guest that was emulated while KVM did not work can still be restored once KVM works. */
const char *node_cpu(const char *accelerator)
{
    if (text_equal(accelerator, node.machine->accelerator))
        return node.machine->cpu;
    return node.may_emulate && text_equal(accelerator, ACCELERATOR_EMULATED) ? arch.emulated_cpu
                                                                             : NULL;
}

char *machine_name(const struct machine *machine, const char *build)
{
    return xasprintf("%s %s %s", build, machine->accelerator, machine->cpu);
}
