#include "cli/templates/dockerfile/parser.h"

#include <ctype.h>
#include <string.h>

#include "cli/client/text_file.h"
#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_FLAGS 7
#define ANY SIZE_MAX

struct parser {
    struct list lines;
    size_t next_line;
    char escape;
    size_t check_line;
};

enum form { TEXT, WORDS, QUOTED_WORDS, PAIRS, COMMAND, PATHS, HEALTH_COMMAND };

/* A flag that ends with = takes a value, and one with * may be repeated. Others are booleans. */
static const struct syntax {
    const char *keyword;
    enum form form;
    size_t min_words, max_words;
    const char *flags[MAX_FLAGS + 1];
} syntaxes[] = {
    {"ADD",
     PATHS,
     2,
     ANY,
     {"chown=", "chmod=", "link", "exclude*", "checksum=", "keep-git-dir", "unpack"}},
    {"ARG", QUOTED_WORDS, 1, ANY},
    {"CMD", COMMAND, 0, ANY},
    {"COPY", PATHS, 2, ANY, {"chown=", "chmod=", "link", "exclude*", "from=", "parents"}},
    {"ENTRYPOINT", COMMAND, 0, ANY},
    {"ENV", PAIRS, 2, ANY},
    {"EXPOSE", WORDS, 1, ANY},
    {"FROM", WORDS, 1, 3, {"platform="}},
    {"HEALTHCHECK",
     HEALTH_COMMAND,
     0,
     ANY,
     {"interval=", "timeout=", "start-period=", "start-interval=", "retries="}},
    {"LABEL", PAIRS, 2, ANY},
    {"MAINTAINER", TEXT, 1, 1},
    {"RUN", COMMAND, 1, ANY, {"mount*", "network=", "security=", "device*"}},
    {"SHELL", COMMAND, 1, ANY},
    {"STOPSIGNAL", TEXT, 1, 1},
    {"USER", TEXT, 1, 1},
    {"VOLUME", PATHS, 1, ANY},
    {"WORKDIR", TEXT, 1, 1},
};

char *change_case(char *text, int (*convert)(int))
{
    for (char *letter = text; *letter; letter++)
        *letter = (char)convert((unsigned char)*letter);
    return text;
}

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length > 0 && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
}

/* Directives, such as "# escape=`", must come before any other line. */
static int read_directives(struct parser *parser, struct error *err)
{
    json_auto_t *seen = json_object();
    char name[16], value[256];

    while (parser->next_line < parser->lines.count &&
           sscanf(parser->lines.items[parser->next_line], " # %15[" LETTERS "] = %255[^\n]", name,
                  value) == 2 &&
           text_is_one_of_ignoring_case(name, TEXTS("syntax", "escape", "check"))) {
        parser->next_line++;
        trim_end(value);
        change_case(name, tolower);
        if (json_object_get(seen, name))
            return fail(err, EINVAL, "the directive %s is repeated", name);
        json_object_set_new(seen, name, json_true());
        if (text_equal(name, "syntax") && !strstr(value, "docker/dockerfile"))
            return fail(err, EINVAL, "the only syntax that Berth reads is docker/dockerfile");
        if (text_equal(name, "check"))
            parser->check_line = parser->next_line;
        if (!text_equal(name, "escape"))
            continue;
        if (!text_is_one_of(value, TEXTS("\\", "`")))
            return fail(err, EINVAL, "the escape character must be \\ or `");
        parser->escape = *value;
    }
    return 0;
}

/*
 * Returns the next instruction's lines, joined, or NULL at the end of the file. Comments and empty
 * lines are skipped, even between them.
 */
static char *join_lines(struct parser *parser, size_t *first_line)
{
    AUTO_BUFFER struct buffer text = {0};

    while (parser->next_line < parser->lines.count) {
        char *line = parser->lines.items[parser->next_line++], *start = skip_blanks(line);

        if (!*start || *start == '#')
            continue;
        if (text.length == 0) {
            *first_line = parser->next_line;
            line = start;
        }
        trim_end(line);

        size_t length = strlen(line);
        bool continues = line[length - 1] == parser->escape &&
                         (length == 1 || line[length - 2] != parser->escape);
        buffer_append(&text, line, length - continues);
        if (!continues)
            break;
    }
    return text.length ? buffer_take_text(&text) : NULL;
}

/* Returns the length of the word at `text`, which ends at a blank that is not quoted or escaped. */
static size_t quoted_word_length(const char *text, char escape)
{
    const char *at = text;

    for (char quote = 0; *at && (quote || !strchr(BLANKS, *at)); at++) {
        if (*at == escape && at[1] && quote != '\'')
            at++;
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
    }
    return at - text;
}

/* Quotes group words only if there is an `escape` character. */
static void split_words(const char *text, char escape, json_t *words)
{
    for (size_t length; *(text = skip_blanks(text)); text += length) {
        length = escape ? quoted_word_length(text, escape) : strcspn(text, BLANKS);
        json_array_append_new(words, json_stringn(text, length));
    }
}

/* Returns a copy without quotes and escapes, which the caller frees. */
static char *unquote(const char *text, size_t length, char escape)
{
    struct buffer plain = {0};
    char quote = 0;

    for (const char *at = text; at < text + length; at++) {
        if (*at == escape && at + 1 < text + length)
            buffer_append(&plain, ++at, 1);
        else if (quote ? *at == quote : *at == '"' || *at == '\'')
            quote = (char)(quote ? 0 : *at);
        else
            buffer_append(&plain, at, 1);
    }
    return buffer_take_text(&plain);
}

static int add_flag(const struct syntax *syntax, char *value, json_t *flags, struct error *err)
{
    const char *name = strsep(&value, "="), *kind = NULL;

    for (const char *const *flag = syntax->flags; *flag && !kind; flag++)
        if (strcspn(*flag, "=*") == strlen(name))
            kind = text_after(*flag, name);
    if (!kind)
        return fail(err, EINVAL, "there is no flag --%s", name);
    if (*kind && !value)
        return fail(err, EINVAL, "--%s needs a value, as in --%s=VALUE", name, name);
    if (!*kind && value && !text_is_one_of_ignoring_case(value, TEXTS("true", "false")))
        return fail(err, EINVAL, "--%s must be true or false", name);
    if (!json_object_get(flags, name))
        json_object_set_new(flags, name, json_array());
    else if (*kind != '*')
        return fail(err, EINVAL, "--%s is repeated", name);

    const char *boolean = value && strcasecmp(value, "false") == 0 ? "false" : "true";
    json_array_append_new(json_object_get(flags, name), json_text(*kind ? value : boolean));
    return 0;
}

static int read_flags(const struct syntax *syntax, char escape, const char **rest, json_t *flags,
                      struct error *err)
{
    while (text_after(*rest, "--")) {
        size_t length = quoted_word_length(*rest, escape);
        AUTO_FREE char *flag = unquote(*rest + 2, length - 2, escape);

        *rest = skip_blanks(*rest + length);
        if (length == 2)
            break;
        TRY(add_flag(syntax, flag, flags, err));
    }
    return 0;
}

/* Reads either a list of NAME=VALUE, or a single NAME VALUE. */
static int read_pairs(const char *text, char escape, json_t *words, struct error *err)
{
    json_auto_t *pairs = json_array();
    size_t name_length = strcspn(text, BLANKS);

    if (text[name_length] && !memchr(text, '=', quoted_word_length(text, escape))) {
        json_array_append_new(words, json_stringn(text, name_length));
        json_array_append_new(words, json_text(skip_blanks(text + name_length)));
        return 0;
    }
    split_words(text, escape, pairs);
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        const char *pair = json_string_value(json_array_get(pairs, i)), *equals = strchr(pair, '=');

        if (!equals || equals == pair)
            return fail(err, EINVAL, "'%s' must be NAME=VALUE", pair);
        json_array_append_new(words, json_stringn(pair, equals - pair));
        json_array_append_new(words, json_text(equals + 1));
    }
    return 0;
}

/* Text that is not a JSON array leaves the instruction as it is. */
static int read_array(const char *text, struct instruction *instruction, struct error *err)
{
    json_auto_t *array = json_parse_untrusted((struct bytes){text, strlen(text)}, 0, NULL);

    for (size_t i = 0; i < json_array_size(array); i++)
        if (!json_is_string(json_array_get(array, i)))
            return fail(err, EINVAL, "the array may have only strings");
    instruction->is_json = json_is_array(array);
    json_array_extend(instruction->words, array);
    return 0;
}

static int read_words(enum form form, const char *text, char escape,
                      struct instruction *instruction, struct error *err)
{
    if (form == PAIRS)
        return read_pairs(text, escape, instruction->words, err);
    if (form == COMMAND || form == PATHS)
        TRY(read_array(text, instruction, err));
    if (instruction->is_json || !*text)
        return 0;
    if (form == TEXT || form == COMMAND)
        json_array_append_new(instruction->words, json_text(text));
    else
        split_words(text, (char)(form == QUOTED_WORDS ? escape : 0), instruction->words);
    return 0;
}

/* NONE gives no words. */
static int read_health_command(const char *text, struct instruction *instruction, struct error *err)
{
    size_t length = strcspn(text, BLANKS);

    if (strcasecmp(text, "NONE") == 0)
        return 0;
    if (length == strlen("CMD") && strncasecmp(text, "CMD", length) == 0)
        TRY(read_words(COMMAND, skip_blanks(text + length), 0, instruction, err));
    return json_array_size(instruction->words)
               ? 0
               : fail(err, EINVAL, "expected CMD and a command, or NONE");
}

/* `script` is the document as a shell needs it: with its tabs, and the line that ends it. */
static int read_heredoc(struct parser *parser, const char *word, const char *quoted_name,
                        bool strips_tabs, json_t *heredocs, struct error *err)
{
    AUTO_FREE char *name = unquote(quoted_name, strlen(quoted_name), '\\');
    AUTO_BUFFER struct buffer text = {0};
    AUTO_BUFFER struct buffer script = {0};

    while (parser->next_line < parser->lines.count) {
        const char *line = parser->lines.items[parser->next_line++];
        const char *stripped = line + (strips_tabs ? strspn(line, "\t") : 0);

        buffer_printf(&script, "\n%s", line);
        if (text_equal(stripped, name)) {
            json_array_append_new(heredocs,
                                  json_pack("{s:s,s:s,s:s,s:b,s:s}", "word", word, "name", name,
                                            "text", text.data ?: "", "expands",
                                            !strpbrk(quoted_name, "'\""), "script", script.data));
            return 0;
        }
        buffer_printf(&text, "%s\n", stripped);
    }
    return fail(err, EINVAL,
                "no line %s ends the here-document; it must have no blanks before or after it",
                name);
}

/* A here-document is opened by a word such as <<END, 3<<-"END" or << END. */
static int read_heredocs(struct parser *parser, const char *text, json_t *heredocs,
                         struct error *err)
{
    for (size_t length; *(text = skip_blanks(text)); text += length) {
        const char *sign = text_after(text + strspn(text, DIGITS), "<<");
        const char *name = !sign ? text : *sign == '-' ? sign + 1 : skip_blanks(sign);

        length = name - text + quoted_word_length(name, '\\');

        AUTO_FREE char *word = xstrndup(text, length);
        name = word + (name - text);
        if (sign && *name && !strchr(name, '<'))
            TRY(read_heredoc(parser, word, name, *sign == '-', heredocs, err));
    }
    return 0;
}

/* Returns the text after the keyword. */
static const char *read_keyword(const char *text, struct instruction *instruction)
{
    size_t length = strcspn(text, BLANKS);

    FORMAT(instruction->keyword, "%.*s", (int)length, text);
    change_case(instruction->keyword, toupper);
    return skip_blanks(text + length);
}

static int read_instruction(struct parser *parser, struct instruction *instruction,
                            struct error *err)
{
    const char *rest = read_keyword(instruction->text, instruction);
    const char *keyword = instruction->keyword;
    const struct syntax *syntax = syntaxes;

    if (text_equal(keyword, "ONBUILD")) {
        instruction->is_trigger = true;
        if (!*rest)
            return fail(err, EINVAL, "expected an instruction");
        rest = read_keyword(rest, instruction);
        if (text_is_one_of(keyword, TEXTS("ONBUILD", "FROM", "MAINTAINER")))
            return fail(err, EINVAL, "it may not follow ONBUILD");
    }
    while (!text_equal(syntax->keyword, keyword))
        if (++syntax == syntaxes + COUNT(syntaxes))
            return fail(err, EINVAL, "there is no such instruction");
    TRY(read_flags(syntax, parser->escape, &rest, instruction->flags, err));
    if (syntax->form == HEALTH_COMMAND)
        return read_health_command(rest, instruction, err);
    TRY(read_words(syntax->form, rest, parser->escape, instruction, err));

    size_t count = json_array_size(instruction->words);
    if (count < syntax->min_words || count > syntax->max_words)
        return fail(err, EINVAL, "it has too %s arguments",
                    count < syntax->min_words ? "few" : "many");
    if (text_equal(keyword, "SHELL") && !instruction->is_json)
        return fail(err, EINVAL, "expected an array such as [\"bash\", \"-c\"]");
    if (instruction->is_json || !text_is_one_of(keyword, TEXTS("RUN", "COPY", "ADD")))
        return 0;
    return read_heredocs(parser, rest, instruction->heredocs, err);
}

static void parser_done(struct parser *parser)
{
    list_done_owning(&parser->lines);
}

/* If this fails, the last instruction is the one at fault. */
static int read_instructions(struct parser *parser, struct list *instructions, struct error *err)
{
    size_t line = 0;

    for (char *text; (text = join_lines(parser, &line));) {
        struct instruction *instruction = NEW(struct instruction);

        trim_end(text);
        *instruction = (struct instruction){line, text, .flags = json_object(),
                                            .words = json_array(), .heredocs = json_array()};
        list_add(instructions, instruction);
        if (read_instruction(parser, instruction, err) < 0)
            return fail_context(err, "%s", instruction->keyword);
    }
    return 0;
}

int dockerfile_parse(struct dockerfile *file, const char *path, struct error *err)
{
    AUTO(parser_done) struct parser parser = {.escape = '\\'};
    struct list *instructions = &file->instructions;

    TRY(text_file_read_whole_lines(path, &parser.lines, err));
    if (read_directives(&parser, err) < 0)
        return fail_context(err, "%s, line %zu", path, parser.next_line);
    file->escape = parser.escape;
    file->check_line = parser.check_line;
    if (read_instructions(&parser, instructions, err) == 0)
        return 0;

    const struct instruction *last = instructions->items[instructions->count - 1];
    return fail_context(err, "%s, line %zu", path, last->line);
}

int dockerfile_parse_triggers(struct dockerfile *file, const json_t *triggers, size_t line,
                              struct error *err)
{
    AUTO(parser_done) struct parser parser = {.escape = '\\'};
    const json_t *trigger;
    size_t i;

    json_array_foreach (triggers, i, trigger) {
        AUTO_FREE char *text = xasprintf("ONBUILD %s", json_string_value(trigger) ?: "");

        for (char *rest = text; rest;)
            list_add(&parser.lines, xstrdup(strsep(&rest, "\n")));
    }
    if (read_instructions(&parser, &file->instructions, err) < 0)
        return fail_context(err, "the image's ONBUILD trigger");
    for (i = 0; i < file->instructions.count; i++)
        ((struct instruction *)file->instructions.items[i])->line = line;
    return 0;
}

void dockerfile_done(struct dockerfile *file)
{
    for (size_t i = 0; i < file->instructions.count; i++) {
        struct instruction *instruction = file->instructions.items[i];

        free(instruction->text);
        json_decref(instruction->flags);
        json_decref(instruction->words);
        json_decref(instruction->heredocs);
    }
    list_done_owning(&file->instructions);
}

const char *instruction_word(const struct instruction *instruction, size_t index)
{
    return json_string_value(json_array_get(instruction->words, index));
}

const char *instruction_flag(const struct instruction *instruction, const char *name)
{
    return json_string_value(json_array_get(json_object_get(instruction->flags, name), 0));
}

const json_t *instruction_heredoc(const struct instruction *instruction, const char *word)
{
    const json_t *heredoc;
    size_t i;

    json_array_foreach (instruction->heredocs, i, heredoc)
        if (text_equal(json_get_text(heredoc, "word"), word))
            return heredoc;
    return NULL;
}
