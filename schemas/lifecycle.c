#include "schemas/lifecycle.h"

const struct enum_type sandbox_state_enum = ENUM_TYPE("sandbox state", SANDBOX_STATES);
const struct enum_type operation_kind_enum = ENUM_TYPE("operation kind", OPERATION_KINDS);
const struct enum_type operation_state_enum = ENUM_TYPE("operation state", OPERATION_STATES);
const struct enum_type snapshot_type_enum = ENUM_TYPE("snapshot type", SNAPSHOT_TYPES);
const struct enum_type operation_cause_enum = ENUM_TYPE("operation cause", OPERATION_CAUSES);
const struct enum_type last_disk_enum = ENUM_TYPE("state of a disk", LAST_DISK_VALUES);

const char *sandbox_state_name(enum sandbox_state state)
{
    return enum_name(&sandbox_state_enum, state);
}

const char *operation_kind_name(enum operation_kind kind)
{
    return enum_name(&operation_kind_enum, kind);
}

const char *operation_state_name(enum operation_state state)
{
    return enum_name(&operation_state_enum, state);
}

const char *snapshot_type_name(enum snapshot_type type)
{
    return enum_name(&snapshot_type_enum, type);
}

const char *operation_cause_name(enum operation_cause cause)
{
    return enum_name(&operation_cause_enum, cause);
}

const char *last_disk_name(enum last_disk last_disk)
{
    return enum_name(&last_disk_enum, last_disk);
}

enum sandbox_state sandbox_state_parse(const char *name)
{
    return enum_parse(&sandbox_state_enum, name);
}

enum operation_kind operation_kind_parse(const char *name)
{
    return enum_parse(&operation_kind_enum, name);
}

enum operation_state operation_state_parse(const char *name)
{
    return enum_parse(&operation_state_enum, name);
}

enum snapshot_type snapshot_type_parse(const char *name)
{
    return enum_parse(&snapshot_type_enum, name);
}

bool sandbox_state_has_vm(enum sandbox_state state)
{
    return state == STATE_RUNNING || state == STATE_PAUSED;
}
