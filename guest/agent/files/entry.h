/*
 * Builds the `file_entry` record that describes a file, and sets a file's labels. These functions
 * run with the permissions of the user that the agent has switched to.
 */
#pragma once

#include "lib/list.h"
#include "schemas/codec/record.h"

#define AUTO_ENTRY AUTO(entry_done)

/* A `file_entry`, and the strings that it points to. */
struct entry {
    struct file_entry record;
    struct list strings, labels;
};

/*
 * Fills in a zeroed entry, which borrows `path`. `detailed` has the same meaning as in `file_stat`.
 */
int entry_read(struct entry *entry, const char *path, bool detailed, struct error *err) MUST_CHECK;
void entry_done(struct entry *entry);
/* Replaces all the labels of an open file. Each of `labels` has the form NAME=value. */
int labels_replace(int fd, const char *const *labels, struct error *err) MUST_CHECK;
