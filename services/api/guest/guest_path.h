/* Reads guest paths from requests, and formats file entries for responses. */
#pragma once

#include "schemas/codec/record.h"
#include "services/api/http/input.h"

/* Reads a path from the field `name`, and the optional field `user`. */
int guest_path_read(const struct input *input, const char *name, struct place *place,
                    struct error *err) MUST_CHECK;
/* These return a new object. A path that is not UTF-8 is also given exactly, as `path_base64`. */
json_t *file_entry_view(const struct file_entry *entry);
json_t *file_change_view(const struct file_change *change);
