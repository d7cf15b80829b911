/* A growing array of pointers that always ends in NULL, as argv does. */
#pragma once

#include "lib/cleanup.h"

/* For a list whose items belong to something else. */
#define AUTO_LIST AUTO(list_done)
/* For a list whose items came from malloc. */
#define AUTO_OWNING_LIST AUTO(list_done_owning)

/* A NULL-terminated array of strings that lasts to the end of the enclosing block. */
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* All zeros is empty. */
struct list {
    void **items;
    size_t count;
};

void list_done(struct list *list);
void list_done_owning(struct list *list);
void list_add(struct list *list, const void *item);
/* These two add strings for the list to own. */
void list_add_format(struct list *list, const char *format, ...) PRINTF(2, 3);
void list_add_copies(struct list *list, const char *const *texts);
/* The array, never NULL, as whatever pointer-to-pointer type the caller needs. */
const void *list_array(const struct list *list);

/* The length of a NULL-terminated array of pointers; 0 for NULL. */
size_t array_length(const void *array);
