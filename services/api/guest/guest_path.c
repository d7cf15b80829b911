#include "services/api/guest/guest_path.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/clock.h"

int guest_path_read(const struct input *input, const char *name, struct place *place,
                    struct error *err)
{
    TRY(input_raw_text(input, name, FIELD_REQUIRED, MAX_PATH_LENGTH, &place->path, err));
    if (!*place->path)
        return input_refuse(input, name, err, "must not be empty");
    return input_text(input, "user", FIELD_OPTIONAL, MAX_USER_LENGTH, &place->user, err);
}

static const char *type_of(int64_t mode)
{
    if (S_ISREG(mode))
        return "file";
    if (S_ISDIR(mode))
        return "directory";
    return S_ISLNK(mode) ? "symlink" : "other";
}

/* Adds NAME_base64 to a view whose member NAME could not hold `text`, which is then not UTF-8. */
static json_t *with_raw_text(json_t *view, const char *name, const char *text)
{
    char raw_name[32];

    if (text && !text_equal(json_get_text(view, name), text))
        json_object_set_new(view, FORMAT(raw_name, "%s_base64", name),
                            json_base64((struct bytes){text, strlen(text)}));
    return view;
}

json_t *file_change_view(const struct file_change *change)
{
    return with_raw_text(
        json_pack("{s:o,s:s}", "path", json_text(change->path), "change", change->change), "path",
        change->path);
}

json_t *file_entry_view(const struct file_entry *entry)
{
    const char *name = basename(entry->path);
    json_t *view = json_pack(
        "{s:o,s:o,s:s,s:I,s:I,s:s,s:I,s:I,s:o,s:I}", "path", json_text(entry->path), "name",
        json_text(*name ? name : entry->path), "file_type", type_of(entry->mode), "size_bytes",
        (json_int_t)entry->size, "mode", (json_int_t)(entry->mode & ALLPERMS), "modified_at",
        timestamp_of(entry->modified_us).text, "owner_uid", (json_int_t)entry->uid, "owner_gid",
        (json_int_t)entry->gid, "symlink_target", json_text(entry->target), "link_count",
        (json_int_t)entry->links);

    with_raw_text(view, "symlink_target", entry->target);
    return with_raw_text(view, "path", entry->path);
}
