#include "lib/list.h"

#include "lib/alloc.h"

void list_done(struct list *list)
{
    free(list->items);
    *list = (struct list){0};
}

void list_done_owning(struct list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    list_done(list);
}

void list_add(struct list *list, const void *item)
{
    /* The capacity is a power of two, and doubles when the items and the terminator fill it. */
    if ((list->count & (list->count + 1)) == 0)
        list->items = xreallocarray(list->items, 2 * (list->count + 1), sizeof(void *));
    list->items[list->count++] = (void *)item;
    list->items[list->count] = NULL;
}

void list_add_format(struct list *list, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    list_add(list, xvasprintf(format, arguments));
    va_end(arguments);
}

void list_add_copies(struct list *list, const char *const *texts)
{
    for (; texts && *texts; texts++)
        list_add(list, xstrdup(*texts));
}

const void *list_array(const struct list *list)
{
    static void *const empty[] = {NULL};

    return list->items ? list->items : empty;
}

size_t array_length(const void *array)
{
    void *const *items = array;
    size_t length = 0;

    while (items && items[length])
        length++;
    return length;
}
