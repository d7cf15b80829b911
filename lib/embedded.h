/* Files that the build embeds in a program, with berth_embed in cmake/embed.cmake. */
#pragma once

#include <stddef.h>

/* A table of these is sorted by name, and ends with a zeroed row. */
struct embedded_file {
    const char *name;
    const char *data; /* followed by a NUL */
    size_t length;
};
