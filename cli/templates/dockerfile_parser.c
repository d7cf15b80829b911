#include "cli/templates/dockerfile_parser.h"

#include <ctype.h>
#include <string.h>

#include "cli/client/text_file.h"
#include "lib/alloc.h"
#include "lib/text.h"

int instructions_open(struct instructions *file, const char *path, struct error *err)
{
    char name[16], value;

    file->escape = '\\';
    TRY(lines_read(path, &file->lines, err));
    for (size_t i = 0; i < file->lines.count &&
                       sscanf(file->lines.items[i], " # %15[" LETTERS "] = %c", name, &value) == 2;
         i++)
        if (strcasecmp(name, "escape") == 0 && value == '`')
            file->escape = value;
    return 0;
}

/* Comments and empty lines are skipped, in the middle of an instruction too. */
static void join_lines(struct instructions *file)
{
    buffer_done(&file->text);
    while (file->next < file->lines.count) {
        const char *line = file->lines.items[file->next++], *start = lines_skip_blanks(line);

        if (!*start || *start == '#')
            continue;
        if (file->text.length == 0) {
            file->line_number = file->next;
            line = start;
        }

        bool continues = line[strlen(line) - 1] == file->escape;
        buffer_append(&file->text, line, strlen(line) - continues);
        if (!continues)
            return;
    }
}

bool instructions_next(struct instructions *file)
{
    join_lines(file);
    if (file->text.length == 0)
        return false;

    const char *rest = file->text.data;
    size_t length = strcspn(rest, BLANKS);
    FORMAT(file->keyword, "%.*s", (int)length, rest);
    for (char *letter = file->keyword; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);

    json_decref(file->flags);
    file->flags = json_object();
    while (text_after(rest = lines_skip_blanks(rest + length), "--")) {
        size_t name_length = strcspn(rest, BLANKS "=");
        const char *value = rest + name_length + (rest[name_length] == '=');

        length = strcspn(rest, BLANKS);
        json_object_setn_new(file->flags, rest + 2, name_length - 2,
                             json_stringn(value, rest + length - value));
    }
    file->rest = rest;
    return true;
}

void instructions_done(struct instructions *file)
{
    list_done_owning(&file->lines);
    buffer_done(&file->text);
    json_decref(file->flags);
}

json_t *instruction_array(const struct instructions *file)
{
    json_auto_t *array =
        json_parse_untrusted((struct bytes){file->rest, strlen(file->rest)}, 0, NULL);

    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i)))
            return NULL;
    return json_is_array(array) ? TAKE(array) : NULL;
}

int instruction_split(const struct instructions *file, const char *text, bool whole,
                      struct list *words, struct error *err)
{
    AUTO_BUFFER struct buffer word = {0};
    char quote = 0;

    while (*(text = lines_skip_blanks(text))) {
        for (; *text && (quote || whole || !strchr(BLANKS, *text)); text++) {
            bool escaped = *text == file->escape && text[1] && quote != '\'' &&
                           (!quote || text[1] == file->escape || strchr("\"$", text[1]));

            text += escaped;
            if (!escaped && (quote ? *text == quote : *text == '"' || *text == '\''))
                quote = (char)(quote ? 0 : *text);
            else
                buffer_printf(&word, *text == '$' && (escaped || quote == '\'') ? "\\%c" : "%c",
                              *text);
        }
        list_add(words, buffer_take_text(&word));
    }
    return quote ? fail(err, EINVAL, "a %c is not closed", quote) : 0;
}

static int read_document(struct instructions *file, const char *end, bool strips_tabs,
                         struct buffer *script, struct error *err)
{
    while (file->next < file->lines.count) {
        const char *line = file->lines.items[file->next++];

        line += strips_tabs ? strspn(line, "\t") : 0;
        buffer_printf(script, "\n%s", line);
        if (text_equal(line, end))
            return 0;
    }
    return fail(err, EINVAL, "no line %s ends the here-document", end);
}

/* Returns what follows the next << that is outside quotes and starts a word, or NULL. */
static const char *find_document(const char *text)
{
    char quote = 0;

    for (const char *at = text; *at; at++) {
        if (!quote && text_after(at, "<<") && (at == text || strchr(BLANKS, at[-1])))
            return at + 2;
        if (*at == '\\' && at[1] && quote != '\'')
            at++;
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
    }
    return NULL;
}

int instruction_script(struct instructions *file, struct buffer *script, struct error *err)
{
    buffer_printf(script, "%s", file->rest);
    for (const char *at = file->rest; (at = find_document(at));) {
        bool strips_tabs = *at == '-', is_all = at == file->rest + 2;
        const char *name = at + strips_tabs + strspn(at + strips_tabs, "'\"");
        AUTO_FREE char *end = xstrndup(name, strspn(name, LETTERS DIGITS "_-."));

        if (!isalpha((unsigned char)*end) && *end != '_')
            continue;
        at = name + strlen(end) + strspn(name + strlen(end), "'\"");
        TRY(read_document(file, end, strips_tabs, script, err));
        /* One that stands alone is itself the script. */
        if (is_all && !*at) {
            buffer_consume(script, strlen(file->rest) + 1);
            script->data[script->length -= strlen(end)] = '\0';
        }
    }
    return 0;
}
