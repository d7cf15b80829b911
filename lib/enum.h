/*
 * Enums whose values have names on the wire and in the database. A list macro gives each value with
 * its name, once:
 *
 *     #define COLORS(X) X(COLOR_RED, "red") X(COLOR_BLUE, "blue")
 *     enum color { COLOR_NONE, COLORS(ENUM_VALUE) };
 *     const struct enum_type color_enum = ENUM_TYPE("color", COLORS);
 *
 * Zero always means "no value": it has no name, and stands for an absent field or SQL's NULL.
 */
#pragma once

#include <stddef.h>

#define ENUM_VALUE(value, name) value,
#define ENUM_NAME(value, name) name,
#define ENUM_TYPE(description, LIST) \
    { \
        description, (const char *const[]) \
        { \
            LIST(ENUM_NAME) NULL \
        } \
    }

struct enum_type {
    const char *description;  /* for error messages, such as "sandbox state" */
    const char *const *names; /* of the values from 1 up; ends with NULL */
};

/* Returns NULL for zero. */
const char *enum_name(const struct enum_type *type, unsigned value);
/* Returns zero if `name` is NULL or unknown. */
unsigned enum_parse(const struct enum_type *type, const char *name);
