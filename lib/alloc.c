#include "lib/alloc.h"

#include <string.h>

void *check_allocation(void *pointer)
{
    if (!pointer) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xmalloc(size_t size)
{
    return check_allocation(malloc(size ?: 1));
}

void *xcalloc(size_t count, size_t size)
{
    return check_allocation(calloc(count ?: 1, size ?: 1));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return check_allocation(reallocarray(old, count ?: 1, size ?: 1));
}

char *xstrdup(const char *text)
{
    return text ? check_allocation(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t length)
{
    return check_allocation(strndup(text, length));
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;

    return check_allocation(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
