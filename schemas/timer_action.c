#include "schemas/timer_action.h"

const struct enum_type timer_action_enum = ENUM_TYPE("timer action", TIMER_ACTIONS);

const char *timer_action_name(enum timer_action action)
{
    return enum_name(&timer_action_enum, action);
}

enum timer_action timer_action_parse(const char *name)
{
    return enum_parse(&timer_action_enum, name);
}
