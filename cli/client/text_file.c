#include "cli/client/text_file.h"

#include <iconv.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/os/file.h"
#include "lib/text.h"

#define END_OF_DOS_FILE "\x1a"

/* Returns false if the bytes are not valid in that encoding, or if the text contains a NUL. */
static bool convert_to_utf8(const struct buffer *raw, const char *encoding, struct buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    size_t input_left = raw->length, size = 3 * raw->length, output_left = size;
    char *in = raw->data, *out = buffer_reserve(text, size);

    if ((intptr_t)converter == -1)
        return false;

    bool converted = iconv(converter, &in, &input_left, &out, &output_left) != SIZE_MAX;
    iconv_close(converter);
    buffer_commit(text, converted ? size - output_left : 0);
    return converted && strlen(text->data) == text->length;
}

static bool decode(const struct buffer *raw, struct buffer *text)
{
    if (text_after(raw->data, "\xff\xfe") || text_after(raw->data, "\xfe\xff"))
        return convert_to_utf8(raw, "UTF-16", text);
    if (convert_to_utf8(raw, "UTF-8", text))
        return true;
    /* Valid UTF-8 that contains a NUL leaves its output in `text`. It is binary data. */
    return text->length == 0 && convert_to_utf8(raw, "CP1252", text);
}

static int read_lines(const char *path, bool trims, struct list *lines, struct error *err)
{
    AUTO_BUFFER struct buffer raw = {0};
    AUTO_BUFFER struct buffer text = {0};

    TRY(file_read(path, MIB(1), &raw, err));
    if (raw.length == 0)
        return 0;
    if (!decode(&raw, &text))
        return fail(err, EILSEQ, "%s is not text; save it as UTF-8", path);
    for (const char *rest = text_after(text.data, "\uFEFF") ?: text.data;
         *rest && !text_equal(rest, END_OF_DOS_FILE);) {
        size_t length = strcspn(rest, "\r\n"), kept = length;

        while (trims && kept > 0 && strchr(BLANKS, rest[kept - 1]))
            kept--;
        list_add(lines, xstrndup(rest, kept));
        rest += length + (text_after(rest + length, "\r\n") ? 2 : rest[length] != '\0');
    }
    return 0;
}

int text_file_read_json(const char *path, json_t **value, struct error *err)
{
    AUTO_OWNING_LIST struct list lines = {0};
    AUTO_BUFFER struct buffer text = {0};
    json_error_t parse_error;

    TRY(text_file_read_lines(path, &lines, err));
    for (size_t i = 0; i < lines.count; i++)
        buffer_printf(&text, "%s%s", i ? "\n" : "", (char *)lines.items[i]);
    *value = json_loads(text.data ?: "", 0, &parse_error);
    return *value ? 0
                  : fail(err, EINVAL, "%s, line %d: %s", path, parse_error.line, parse_error.text);
}

int text_file_read_lines(const char *path, struct list *lines, struct error *err)
{
    return read_lines(path, true, lines, err);
}

int text_file_read_whole_lines(const char *path, struct list *lines, struct error *err)
{
    return read_lines(path, false, lines, err);
}

char *skip_blanks(const char *line)
{
    return (char *)line + strspn(line, BLANKS);
}
