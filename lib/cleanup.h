/*
 * Scope-based cleanup, and other basic macros. Initialize an AUTO variable where it is declared,
 * and transfer ownership with TAKE or take_fd.
 */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define UNUSED __attribute__((unused))

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB(count) ((int64_t)(count) << 10)
#define MIB(count) ((int64_t)(count) << 20)

#define AUTO(release) __attribute__((cleanup(release))) UNUSED
#define AUTO_FREE AUTO(release_memory)
#define AUTO_CLOSE AUTO(release_fd)
#define AUTO_FCLOSE AUTO(release_file)
#define AUTO_CLOSEDIR AUTO(release_dir)

/* Evaluates to the pointer, and sets the variable to NULL. */
#define TAKE(pointer) \
    ({ \
        __typeof__(pointer) taken_ = (pointer); \
        (pointer) = NULL; \
        taken_; \
    })

static inline int take_fd(int *fd)
{
    int taken = *fd;

    *fd = -1;
    return taken;
}

static inline void release_memory(void *pointer)
{
    free(*(void **)pointer);
}

/* Preserves errno, so that cleanup does not change the error that a function is reporting. */
static inline void release_fd(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(take_fd(fd));
    errno = saved;
}

static inline void release_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline void release_dir(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}
