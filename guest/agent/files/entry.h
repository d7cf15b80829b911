/* Describing a file to the host. These act with whatever rights the agent has taken on. */
#pragma once

#include "lib/list.h"
#include "schemas/codec/record.h"

#define AUTO_ENTRY AUTO(entry_done)

/* A `file_entry`, and the text that it points to. */
struct entry {
    struct file_entry record;
    struct list texts, labels;
};

/* The entry points to `path`. `detailed` is as in `file_stat`. */
int entry_read(struct entry *entry, const char *path, bool detailed, struct error *err) MUST_CHECK;
void entry_done(struct entry *entry);
/* Gives an open file these NAME=value labels in place of those that it has. */
int labels_replace(int fd, const char *const *labels, struct error *err) MUST_CHECK;
