/* A growable array of pointers that always ends with NULL, like argv. */
#pragma once

#include "lib/cleanup.h"

/* Frees the list, but not its items. */
#define AUTO_LIST AUTO(list_done)
/* Frees the list and its items, which must come from malloc. */
#define AUTO_OWNING_LIST AUTO(list_done_owning)

/* A NULL-terminated array of strings that stays valid to the end of the enclosing block. */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A zeroed list is empty. */
struct list {
    void **items;
    size_t count;
};

void list_done(struct list *list);
void list_done_owning(struct list *list);
void list_add(struct list *list, const void *item);
/* These two add newly allocated strings, so use them with AUTO_OWNING_LIST. */
void list_add_format(struct list *list, const char *format, ...) PRINTF(2, 3);
void list_add_copies(struct list *list, const char *const *texts);
/* Returns the NULL-terminated array, even for an empty list. */
const void *list_array(const struct list *list);

/* Returns the length of a NULL-terminated array of pointers, or 0 for NULL. */
size_t array_length(const void *array);
