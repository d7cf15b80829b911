#include "common/shape.h"

#include "lib/text.h"

struct kind_name kind_name_of(const char *source, const struct shape *shape)
{
    struct kind_name name;

    FORMAT(name.text, "%s/%ld/%ld/%ld", source, shape->vcpu, shape->memory_mib, shape->disk_mib);
    return name;
}
