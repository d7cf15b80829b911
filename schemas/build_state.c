#include "schemas/build_state.h"

const struct enum_type build_state_enum = ENUM_TYPE("build state", BUILD_STATES);

const char *build_state_name(enum build_state state)
{
    return enum_name(&build_state_enum, state);
}

enum build_state build_state_parse(const char *name)
{
    return enum_parse(&build_state_enum, name);
}
