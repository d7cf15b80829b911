#include "schemas/scheduling.h"

const struct enum_type operation_cause_enum = ENUM_TYPE("operation cause", OPERATION_CAUSES);
const struct enum_type last_disk_enum = ENUM_TYPE("state of a disk", LAST_DISK_VALUES);

const char *operation_cause_name(enum operation_cause cause)
{
    return enum_name(&operation_cause_enum, cause);
}

const char *last_disk_name(enum last_disk last_disk)
{
    return enum_name(&last_disk_enum, last_disk);
}
