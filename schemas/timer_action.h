/*
 * What happens to a sandbox when a stage of its idle policy is due, or when its term ends. The
 * names are stored, so they never change. db/sandbox_deadlines.c turns them into operations.
 */
#pragma once

#include "lib/enum.h"

#define TIMER_ACTIONS(X) \
    X(TIMER_ACTION_IGNORE, "none") /* the stage leaves the sandbox as it is */ \
    X(TIMER_ACTION_PAUSE, "pause") \
    X(TIMER_ACTION_SUSPEND, "suspend") \
    X(TIMER_ACTION_STOP, "stop") \
    X(TIMER_ACTION_DELETE, "delete")

enum timer_action { TIMER_ACTION_UNSET, TIMER_ACTIONS(ENUM_VALUE) };

extern const struct enum_type timer_action_enum;

/* Returns NULL for TIMER_ACTION_UNSET. */
const char *timer_action_name(enum timer_action action);
/* Returns TIMER_ACTION_UNSET if `name` is NULL or unknown. */
enum timer_action timer_action_parse(const char *name);
