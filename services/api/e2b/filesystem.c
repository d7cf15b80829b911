#include "services/api/e2b/filesystem.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/alloc.h"

#define MAX_ENTRIES 100000
#define MAX_LISTING_SIZE MIB(32)
#define MAX_LISTING_DEPTH 256

int envd_read_path(const struct envd *envd, const char *name, struct place *place,
                   struct error *err)
{
    struct input body = input_of_body(envd->request);

    *place = (struct place){"", envd->user, .as_root = true};
    return input_text(&body, name, FIELD_OPTIONAL, MAX_PATH_LENGTH, &place->path, err);
}

static json_t *permissions_view(int64_t mode)
{
    char text[] = "-rwxrwxrwx";

    text[0] = (char)(S_ISDIR(mode) ? 'd' : S_ISLNK(mode) ? 'L' : '-');
    for (int bit = 0; bit < 9; bit++)
        if (!(mode & S_IRUSR >> bit))
            text[bit + 1] = '-';
    return json_string(text);
}

json_t *envd_metadata_view(const struct file_entry *entry)
{
    json_t *metadata = array_length(entry->labels) ? json_object() : NULL;

    for (const char *const *label = entry->labels; metadata && *label; label++) {
        AUTO_FREE char *name = text_to_valid_utf8(*label);
        char *value = name;

        strsep(&value, "=");
        json_object_set_new(metadata, name, json_string(value ?: ""));
    }
    return metadata;
}

/* A symbolic link is shown with the type and mode of its target. */
json_t *envd_entry_view(const struct file_entry *entry)
{
    int64_t mode = entry->final_mode ?: entry->mode;
    const char *target = entry->final_path ?: entry->target;

    return json_pack(
        "{s:o,s:s,s:o,s:s,s:i,s:o,s:o,s:o,s:s,s:o*,s:b,s:o*}", "name",
        json_text(basename(entry->path)), "type",
        S_ISDIR(mode) ? "FILE_TYPE_DIRECTORY" : "FILE_TYPE_FILE", "path", json_text(entry->path),
        "size", DECIMAL(entry->size), "mode", (int)(mode & ACCESSPERMS), "permissions",
        permissions_view(entry->mode), "owner", json_text(entry->owner ?: DECIMAL(entry->uid)),
        "group", json_text(entry->group ?: DECIMAL(entry->gid)), "modifiedTime",
        timestamp_of(entry->modified_us).text, "symlinkTarget", target ? json_text(target) : NULL,
        "isSymlink", S_ISLNK(entry->mode), "metadata", envd_metadata_view(entry));
}

static int stat_path(struct envd *envd, const struct place *place, struct error *err)
{
    return agent_connection_call(&envd->connection, MESSAGE(file_stat, place, .detailed = true),
                                 TYPE(file_entry), err);
}

static int reply_entry(struct envd *envd, const struct place *place, struct error *err)
{
    TRY(stat_path(envd, place, err));
    return reply_json(envd->request, 200,
                      json_pack("{s:o}", "entry", envd_entry_view(envd->connection.frame)));
}

static int open_and_read_path(struct envd *envd, struct request *request, const char *name,
                              struct place *place, struct error *err)
{
    TRY(envd_open(envd, request, err));
    return envd_read_path(envd, name, place, err);
}

int envd_stat(struct request *request, struct error *err)
{
    AUTO_ENVD struct envd envd = {0};
    struct place place;

    TRY(open_and_read_path(&envd, request, "path", &place, err));
    return reply_entry(&envd, &place, err);
}

int envd_list_directory(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    json_auto_t *entries = json_array();
    AUTO_ENVD struct envd envd = {0};
    struct place place;
    int64_t depth = 0;
    size_t size = 0;
    bool ended;

    TRY(input_integer(&body, "depth", FIELD_OPTIONAL, 0, UINT32_MAX, &depth, err));
    TRY(open_and_read_path(&envd, request, "path", &place, err));
    TRY(agent_connection_send(&envd.connection,
                  MESSAGE(file_list, &place, depth > MAX_LISTING_DEPTH ? MAX_LISTING_DEPTH : depth ?: 1,
                          MAX_ENTRIES, .detailed = true),
                  err));
    for (;;) {
        TRY(agent_connection_next(&envd.connection, TYPE(file_entry), &ended, err));
        if (ended)
            return reply_json(request, 200, json_pack("{s:O}", "entries", entries));

        json_t *entry = envd_entry_view(envd.connection.frame);
        size += json_dumpb(entry, NULL, 0, JSON_COMPACT);
        TRY(request_append_item(request, entries, entry, err));
        if (size > MAX_LISTING_SIZE)
            return refuse_field(request, err, "path",
                                "the listing is too large; list less at a time");
    }
}

/* Clients match the text of these errors. */
int envd_make_directory(struct request *request, struct error *err)
{
    AUTO_ENVD struct envd envd = {0};
    struct place place;

    TRY(open_and_read_path(&envd, request, "path", &place, err));
    if (stat_path(&envd, &place, err) == 0) {
        const struct file_entry *entry = envd.connection.frame;

        if (S_ISDIR(entry->final_mode ?: entry->mode))
            return refuse(request, err, CONFLICT, "directory already exists: %s", entry->path);
        return refuse(request, err, INVALID_REQUEST,
                      "path already exists but it is not a directory: %s", entry->path);
    }
    if (request->refusal != NOT_FOUND)
        return failed(err);
    request_set_refusal(request, NOT_REFUSED);
    TRY(agent_connection_call(&envd.connection, MESSAGE(file_mkdir, &place, .parents = true),
                              TYPE(done), err));
    return reply_entry(&envd, &place, err);
}

int envd_move(struct request *request, struct error *err)
{
    AUTO_ENVD struct envd envd = {0};
    struct place from, to;

    TRY(open_and_read_path(&envd, request, "source", &from, err));
    TRY(envd_read_path(&envd, "destination", &to, err));
    TRY(agent_connection_call(
        &envd.connection, MESSAGE(file_rename, &from, to.path, .parents = true), TYPE(done), err));
    return reply_entry(&envd, &to, err);
}

int envd_remove(struct request *request, struct error *err)
{
    AUTO_ENVD struct envd envd = {0};
    struct place place;

    TRY(open_and_read_path(&envd, request, "path", &place, err));
    TRY(agent_connection_call(&envd.connection, MESSAGE(file_remove, &place, .recursive = true),
                              TYPE(done), err));
    return reply_json(request, 200, json_object());
}
