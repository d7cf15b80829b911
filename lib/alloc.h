/* Allocation that aborts when memory runs out, so that callers need not check for it. */
#pragma once

#include <stdarg.h>
#include <stdint.h>

#include "lib/cleanup.h"

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

/* Returns `pointer`, or aborts if it is NULL. Use it around a library's allocating functions. */
void *check_allocation(void *pointer) __attribute__((returns_nonnull));
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* Returns NULL if `text` is NULL. */
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list arguments) PRINTF(1, 0);
