/* The states of a template's build. Their names are stored, so they never change. */
#pragma once

#include "lib/enum.h"

#define BUILD_STATES(X) \
    X(BUILD_STATE_WAITING, "waiting") /* an E2B client has yet to send the rest of its recipe */ \
    X(BUILD_STATE_QUEUED, "queued") \
    X(BUILD_STATE_BUILDING, "building") \
    X(BUILD_STATE_SUCCEEDED, "succeeded") \
    X(BUILD_STATE_FAILED, "failed") \
    X(BUILD_STATE_CANCELED, "canceled")

enum build_state { BUILD_STATE_NONE, BUILD_STATES(ENUM_VALUE) };

extern const struct enum_type build_state_enum;

/* Returns NULL for BUILD_STATE_NONE. */
const char *build_state_name(enum build_state state);
/* Returns BUILD_STATE_NONE if `name` is NULL or unknown. */
enum build_state build_state_parse(const char *name);
