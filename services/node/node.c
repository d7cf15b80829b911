#include "services/node/node.h"
#include "lib/alloc.h"

struct node node;

char *machine_name(const struct machine *machine, const char *build)
{
    return xasprintf("%s %s %s", build, machine->accelerator, machine->cpu);
}
