/* envd's service filesystem.Filesystem. As in E2B, root's rights apply whoever the user is. */
#pragma once

#include "services/api/e2b/envd.h"

int envd_stat(struct request *request, struct error *err);
int envd_list_directory(struct request *request, struct error *err);
int envd_make_directory(struct request *request, struct error *err);
int envd_move(struct request *request, struct error *err);
int envd_remove(struct request *request, struct error *err);

/* Reads a path from the request's body. */
int envd_read_place(const struct envd *envd, const char *name, struct place *place,
                    struct error *err) MUST_CHECK;
json_t *envd_entry_view(const struct file_entry *entry);
/* NULL if the file has none. */
json_t *envd_metadata_view(const struct file_entry *entry);
