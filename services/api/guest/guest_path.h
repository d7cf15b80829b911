/* Paths in a guest, as requests give them and replies show them. */
#pragma once

#include "schemas/codec/record.h"
#include "services/api/http/input.h"

/* Reads a path from the field `name`, and `user` beside it. */
int guest_path_read(const struct input *input, const char *name, struct place *place,
                    struct error *err) MUST_CHECK;
/* A new object. A path that is not UTF-8 is also given whole, as `path_base64`. */
json_t *file_entry_view(const struct file_entry *entry);
json_t *file_change_view(const struct file_change *change);
