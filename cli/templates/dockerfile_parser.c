#include "cli/templates/dockerfile_parser.h"

#include <ctype.h>
#include <string.h>

#include "cli/client/text_file.h"
#include "lib/alloc.h"
#include "lib/text.h"

int parser_open(struct dockerfile_parser *parser, const char *path, struct error *err)
{
    char name[16], value;

    parser->escape = '\\';
    TRY(text_file_read_lines(path, &parser->lines, err));
    for (size_t i = 0; i < parser->lines.count; i++) {
        /* Directives, such as "# escape=`", must come before any other line. */
        if (sscanf(parser->lines.items[i], " # %15[" LETTERS "] = %c", name, &value) != 2)
            break;
        if (strcasecmp(name, "escape") == 0 && value == '`')
            parser->escape = value;
    }
    return 0;
}

/* Joins the lines of one instruction. Comments and empty lines are skipped, even between them. */
static void join_lines(struct dockerfile_parser *parser)
{
    buffer_done(&parser->text);
    while (parser->next_line < parser->lines.count) {
        const char *line = parser->lines.items[parser->next_line++], *start = skip_blanks(line);

        if (!*start || *start == '#')
            continue;
        if (parser->text.length == 0) {
            parser->line_number = parser->next_line;
            line = start;
        }

        bool continues = line[strlen(line) - 1] == parser->escape;
        buffer_append(&parser->text, line, strlen(line) - continues);
        if (!continues)
            return;
    }
}

bool parser_next_instruction(struct dockerfile_parser *parser)
{
    join_lines(parser);
    if (parser->text.length == 0)
        return false;

    const char *rest = parser->text.data;
    size_t length = strcspn(rest, BLANKS);
    FORMAT(parser->keyword, "%.*s", (int)length, rest);
    for (char *letter = parser->keyword; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);

    json_decref(parser->flags);
    parser->flags = json_object();
    while (text_after(rest = skip_blanks(rest + length), "--")) {
        size_t name_length = strcspn(rest, BLANKS "=");
        const char *value = rest + name_length + (rest[name_length] == '=');

        length = strcspn(rest, BLANKS);
        json_object_setn_new(parser->flags, rest + 2, name_length - 2,
                             json_stringn(value, rest + length - value));
    }
    parser->rest = rest;
    return true;
}

void parser_done(struct dockerfile_parser *parser)
{
    list_done_owning(&parser->lines);
    buffer_done(&parser->text);
    json_decref(parser->flags);
}

json_t *parser_read_array(const struct dockerfile_parser *parser)
{
    json_auto_t *array =
        json_parse_untrusted((struct bytes){parser->rest, strlen(parser->rest)}, 0, NULL);

    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i)))
            return NULL;
    return json_is_array(array) ? TAKE(array) : NULL;
}

/* Updates the quote that is open, which is 0 for none. Returns whether `character` changed it. */
static bool update_quote(char *quote, char character)
{
    if (*quote ? character != *quote : character != '"' && character != '\'')
        return false;
    *quote = (char)(*quote ? 0 : character);
    return true;
}

/* Returns whether `text` starts with an escape character that applies to the next character. */
static bool starts_with_escape(const char *text, char escape, char quote)
{
    if (text[0] != escape || !text[1] || quote == '\'')
        return false;
    return !quote || text[1] == escape || text[1] == '"' || text[1] == '$';
}

int parser_split_words(const struct dockerfile_parser *parser, const char *text, bool single_word,
                       struct list *words, struct error *err)
{
    AUTO_BUFFER struct buffer word = {0};
    char quote = 0;

    while (*(text = skip_blanks(text))) {
        for (; *text && (quote || single_word || !strchr(BLANKS, *text)); text++) {
            bool escaped = starts_with_escape(text, parser->escape, quote);

            if (escaped)
                text++;
            else if (update_quote(&quote, *text))
                continue;
            if (*text == '$' && (escaped || quote == '\''))
                buffer_append(&word, "\\", 1);
            buffer_append(&word, text, 1);
        }
        list_add(words, buffer_take_text(&word));
    }
    return quote ? fail(err, EINVAL, "a %c is not closed", quote) : 0;
}

static int read_heredoc(struct dockerfile_parser *parser, const char *delimiter, bool strips_tabs,
                        struct buffer *script, struct error *err)
{
    while (parser->next_line < parser->lines.count) {
        const char *line = parser->lines.items[parser->next_line++];

        line += strips_tabs ? strspn(line, "\t") : 0;
        buffer_printf(script, "\n%s", line);
        if (text_equal(line, delimiter))
            return 0;
    }
    return fail(err, EINVAL, "no line %s ends the here-document", delimiter);
}

/* Returns what follows the next << that is outside quotes and starts a word, or NULL. */
static const char *find_heredoc(const char *text)
{
    char quote = 0;

    for (const char *at = text; *at; at++) {
        if (!quote && text_after(at, "<<") && (at == text || strchr(BLANKS, at[-1])))
            return at + 2;
        if (*at == '\\' && at[1] && quote != '\'')
            at++;
        else
            update_quote(&quote, *at);
    }
    return NULL;
}

int parser_read_script(struct dockerfile_parser *parser, struct buffer *script, struct error *err)
{
    buffer_printf(script, "%s", parser->rest);
    for (const char *at = parser->rest; (at = find_heredoc(at));) {
        bool strips_tabs = *at == '-', starts_instruction = at == parser->rest + 2;
        const char *name = at + strips_tabs + strspn(at + strips_tabs, "'\"");
        AUTO_FREE char *delimiter = xstrndup(name, strspn(name, LETTERS DIGITS "_-."));

        if (!isalpha((unsigned char)*delimiter) && *delimiter != '_')
            continue;
        at = name + strlen(delimiter) + strspn(name + strlen(delimiter), "'\"");
        TRY(read_heredoc(parser, delimiter, strips_tabs, script, err));
        /* If the instruction is only <<NAME, the here-document itself is the script. */
        if (starts_instruction && !*at) {
            buffer_consume(script, strlen(parser->rest) + 1);
            script->length -= strlen(delimiter);
            script->data[script->length] = '\0';
        }
    }
    return 0;
}
