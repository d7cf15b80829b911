/* envd's service filesystem.Filesystem. As on E2B, it acts with root's permissions for any user. */
#pragma once

#include "services/api/e2b/envd.h"

int envd_stat(struct request *request, struct error *err);
int envd_list_directory(struct request *request, struct error *err);
int envd_make_directory(struct request *request, struct error *err);
int envd_move(struct request *request, struct error *err);
int envd_remove(struct request *request, struct error *err);

/* Reads a path from the field `name` of the request's body. */
int envd_read_path(const struct envd *envd, const char *name, struct place *place,
                   struct error *err) MUST_CHECK;
/* Returns E2B's EntryInfo for a file, as a new reference. */
json_t *envd_entry_view(const struct file_entry *entry);
/* Returns the file's metadata as a new reference, or NULL if it has none. */
json_t *envd_metadata_view(const struct file_entry *entry);
