#include "services/api/mcp/files.h"

#include <string.h>
#include <sys/stat.h>

#include "lib/async/keyed_lock.h"
#include "services/api/guest/transfer.h"

#define MAX_EDITED_FILE_SIZE MIB(4)

/* The sandboxes in which a file is being edited. Models often send several edits at once. */
static struct map editing;

/* Models copy relative paths from the output of commands, so those start where commands do. */
static struct place place_of(const struct tool_call *call)
{
    return (struct place){tool_text(call, "path") ?: "", .from_workdir = true};
}

static int connect_to_sandbox(struct tool_call *call, struct agent_connection *connection,
                              struct error *err)
{
    AUTO_TARGET struct target target = {0};

    TRY(target_find(call->arguments.request, call->sandbox_id.text, &target, err));
    return agent_connection_open(connection, call->arguments.request, &target, err);
}

/* Reserves memory for the file and for two copies of it. */
static int read_whole(struct agent_connection *connection, const struct place *place,
                      int64_t maximum, struct buffer *data, struct error *err)
{
    TRY(request_reserve(connection->request, MEMORY, (size_t)maximum * 3, err));
    TRY(transfer_read(connection, &(struct file_read){place, 0, maximum + 1}, data, err));
    if ((int64_t)data->length > maximum)
        return refuse(connection->request, err, INVALID_REQUEST,
                      "%s is over %ld bytes, which is too large for this tool; use a command",
                      place->path, maximum);
    return 0;
}

static int write_whole(struct agent_connection *connection, const struct place *place,
                       struct bytes content, struct error *err)
{
    TRY(transfer_begin_write(connection, &(struct file_write){place, .parents = true}, err));
    TRY(transfer_write(connection, content, err));
    return agent_connection_call(connection, MESSAGE(done), TYPE(done), err);
}

/* Returns the MIME type of an image in one of the formats that models accept, or NULL. */
static const char *image_type(const struct buffer *data)
{
    static const struct {
        size_t offset;
        const char *signature, *type;
    } formats[] = {
        {0, "\x89PNG\r\n", "image/png"}, {0, "\xff\xd8\xff", "image/jpeg"},
        {0, "GIF87a", "image/gif"},      {0, "GIF89a", "image/gif"},
        {8, "WEBPVP8", "image/webp"},
    };

    for (size_t i = 0; i < COUNT(formats); i++)
        if (data->length > formats[i].offset &&
            text_after(data->data + formats[i].offset, formats[i].signature))
            return formats[i].type;
    return NULL;
}

static int read_image(struct tool_call *call, struct agent_connection *connection,
                      const struct place *place, const char *type, struct error *err)
{
    AUTO_BUFFER struct buffer data = {0};

    TRY(read_whole(connection, place, MAX_IMAGE_SIZE / 4 * 3, &data, err));
    return json_array_append_new(call->content,
                                 json_pack("{s:s,s:o,s:s}", "type", "image", "data",
                                           json_base64(buffer_bytes(&data)), "mimeType", type));
}

int mcp_read_file(struct tool_call *call, struct error *err)
{
    struct place place = place_of(call);
    int64_t offset = tool_integer(call, "offset", 0);
    AUTO_BUFFER struct buffer data = {0};
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(connect_to_sandbox(call, &connection, err));
    TRY(transfer_read(&connection, &(struct file_read){&place, offset, EXCERPT_SIZE + 1}, &data,
                      err));
    if (offset == 0 && image_type(&data))
        return read_image(call, &connection, &place, image_type(&data), err);
    if (memchr(data.data ?: "", '\0', data.length))
        return refuse(connection.request, err, INVALID_REQUEST,
                      "%s is not text or an image; look at it with a command", place.path);
    if (data.length <= EXCERPT_SIZE)
        return tool_add_text(call, "%s", data.data ?: "");

    int length = (int)(EXCERPT_SIZE - text_incomplete_utf8_length(data.data, EXCERPT_SIZE));
    tool_add_text(call, "%.*s", length, data.data);
    return tool_add_text(call, "[… cut; go on from offset %ld …]", offset + length);
}

int mcp_write_file(struct tool_call *call, struct error *err)
{
    const char *content = tool_text(call, "content");
    struct place place = place_of(call);
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};

    TRY(connect_to_sandbox(call, &connection, err));
    TRY(write_whole(&connection, &place, (struct bytes){content, strlen(content)}, err));
    return tool_add_text(call, "Wrote %zu bytes.", strlen(content));
}

/* Models write \n, whatever a file has. The caller frees the result. */
static char *with_line_ends(const char *text, bool crlf)
{
    struct buffer converted = {0};

    for (const char *at = text; *at; at++) {
        if (crlf && *at == '\n' && (at == text || at[-1] != '\r'))
            buffer_append(&converted, "\r", 1);
        buffer_append(&converted, at, 1);
    }
    return buffer_take_text(&converted);
}

/* Returns whether there are line ends, and all of them are \r\n. */
static bool uses_crlf(const char *text)
{
    for (const char *end = text; (end = strchr(end, '\n')); end++)
        if (end == text || end[-1] != '\r')
            return false;
    return strchr(text, '\n') != NULL;
}

/* Returns the number of replacements. It stops early once the result is too large to be used. */
static int replace_each(const struct buffer *text, const char *old, const char *new,
                        struct buffer *result)
{
    const char *rest = text->data ?: "", *end = rest + text->length;
    size_t old_length = strlen(old), new_length = strlen(new);
    int count = 0;

    for (const char *match; result->length <= MAX_EDITED_FILE_SIZE &&
                            (match = memmem(rest, end - rest, old, old_length));
         rest = match + old_length) {
        buffer_append(result, rest, match - rest);
        buffer_append(result, new, new_length);
        count++;
    }
    buffer_append(result, rest, end - rest);
    return count;
}

static int make_edit(struct tool_call *call, const struct buffer *text, struct buffer *edited,
                     int *count, struct error *err)
{
    const struct input *arguments = &call->arguments;
    bool crlf = uses_crlf(text->data ?: "");
    AUTO_FREE char *old = with_line_ends(tool_text(call, "old_string"), crlf);
    AUTO_FREE char *new = with_line_ends(tool_text(call, "new_string"), crlf);

    if (!*old)
        return input_refuse(arguments, "old_string", err, "must not be empty");

    /* The second search finds a match that overlaps the first one too. */
    const char *first = memmem(text->data ?: "", text->length, old, strlen(old));
    if (!first)
        return input_refuse(arguments, "old_string", err,
                            "is not in the file; it must match exactly, with its white space");
    if (!tool_flag(call, "replace_all") &&
        memmem(first + 1, text->data + text->length - first - 1, old, strlen(old)))
        return input_refuse(arguments, "old_string", err,
                            "is in the file more than once; add the lines around it, or set "
                            "replace_all");
    *count = replace_each(text, old, new, edited);
    if (edited->length > MAX_EDITED_FILE_SIZE)
        return input_refuse(arguments, "new_string", err, "would make the file over %ld bytes",
                            MAX_EDITED_FILE_SIZE);
    return 0;
}

int mcp_edit_file(struct tool_call *call, struct error *err)
{
    AUTO_KEYED_UNLOCK struct keyed_lock lock = keyed_lock_acquire(&editing, call->sandbox_id.text);
    struct place place = place_of(call);
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer edited = {0};
    int count = 0;

    TRY(connect_to_sandbox(call, &connection, err));
    TRY(read_whole(&connection, &place, MAX_EDITED_FILE_SIZE, &text, err));
    TRY(make_edit(call, &text, &edited, &count, err));
    TRY(write_whole(&connection, &place, buffer_bytes(&edited), err));
    return tool_add_text(call, "Replaced %d occurrence%s.", count, count == 1 ? "" : "s");
}

static void add_entry(struct excerpt *lines, const struct file_entry *entry)
{
    excerpt_add_text(lines, basename(entry->path));
    if (S_ISDIR(entry->mode))
        excerpt_add_text(lines, "/");
    if (entry->target) {
        excerpt_add_text(lines, " -> ");
        excerpt_add_text(lines, entry->target);
    }
    excerpt_add_text(lines, "\n");
}

int mcp_list_directory(struct tool_call *call, struct error *err)
{
    struct place place = place_of(call);
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    AUTO_EXCERPT struct excerpt lines = {0};
    int count = 0;
    bool ended;

    TRY(connect_to_sandbox(call, &connection, err));
    TRY(agent_connection_send(&connection, MESSAGE(file_list, &place, 1, MAX_LISTED + 1, ""), err));
    for (;; count++) {
        TRY(agent_connection_next(&connection, TYPE(file_entry), &ended, err));
        if (ended || count == MAX_LISTED)
            break;
        add_entry(&lines, connection.frame);
    }
    if (!ended)
        excerpt_add_text(&lines, "[… the rest is cut; use a command …]");
    return count ? tool_add_excerpt(call, &lines) : tool_add_text(call, "It is empty.");
}
