#include "common/shape.h"

#include "lib/text.h"

struct vm_kind vm_kind_of(const char *source, const struct shape *shape)
{
    struct vm_kind name;

    FORMAT(name.text, "%s/%ld/%ld/%ld", source, shape->vcpu, shape->memory_mib, shape->disk_mib);
    return name;
}
