#include "common/dockerfile_words.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_DEPTH 16
#define MAX_RESULT_LENGTH ((size_t)MIB(1))
/* Matching can take cubic time, and the builder serves every organization. */
#define MAX_COMPARISONS 50000000
#define NO_MATCH SIZE_MAX

struct lexer {
    const char *at;
    char escape;
    bool has_quotes;
    const json_t *variables;
    int depth;
    long comparisons;
};

static int read_until(struct lexer *lexer, char end, bool keeps_escapes, struct buffer *out,
                      struct error *err);

static bool is_inside_character(const char *text)
{
    return (*text & 0xc0) == 0x80;
}

/* Returns whether the pattern, in which * and ? are wildcards, matches all of `text` to `end`. */
static bool matches(struct lexer *lexer, const char *pattern, const char *text, const char *end)
{
    const char *after_star = NULL, *retry = NULL;

    while (lexer->comparisons++ < MAX_COMPARISONS) {
        bool escaped = *pattern == '\\' && pattern[1];

        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (text == end) {
            return !*pattern;
        } else if (*pattern == '?') {
            pattern++;
            while (++text < end && is_inside_character(text))
                continue;
        } else if (pattern[escaped] == *text) {
            pattern += 1 + escaped;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            break;
        }
    }
    return false;
}

/* Returns the length of the longest or shortest match at one end of `text`, or NO_MATCH. */
static size_t match_length(struct lexer *lexer, const char *pattern, const char *text, bool at_end,
                           bool longest)
{
    size_t total = strlen(text);

    for (size_t i = 0; i <= total && lexer->comparisons < MAX_COMPARISONS; i++) {
        size_t length = longest ? total - i : i;
        const char *start = at_end ? text + total - length : text;

        if (!is_inside_character(start) && !is_inside_character(start + length) &&
            matches(lexer, pattern, start, start + length))
            return length;
    }
    return NO_MATCH;
}

static int read_pattern(struct lexer *lexer, char end, struct buffer *pattern, struct error *err)
{
    TRY(read_until(lexer, end, true, pattern, err));
    for (const char *at = pattern->data; (at = strchr(at, '\\')); at += 2)
        if (!at[1] || !strchr("*?\\}/", at[1]))
            return fail(err, EINVAL, "the pattern %s has an invalid escape", pattern->data);
    return 0;
}

/* ${NAME#PATTERN} and ${NAME%PATTERN}. A doubled sign removes the longest match. */
static int remove_match(struct lexer *lexer, char sign, const char *value, struct buffer *out,
                        struct error *err)
{
    AUTO_BUFFER struct buffer pattern = {0};

    TRY(read_pattern(lexer, '}', &pattern, err));

    bool longest = *pattern.data == sign;
    size_t length = match_length(lexer, pattern.data + longest, value, sign == '%', longest);
    length = length == NO_MATCH ? 0 : length;
    buffer_append(out, value + (sign == '#' ? length : 0), strlen(value) - length);
    return 0;
}

/* ${NAME/PATTERN/WORD}. A doubled slash replaces every match. */
static int replace_matches(struct lexer *lexer, const char *value, struct buffer *out,
                           struct error *err)
{
    AUTO_BUFFER struct buffer pattern = {0};
    AUTO_BUFFER struct buffer word = {0};
    bool replaces_all = *lexer->at == '/';

    lexer->at += replaces_all;
    TRY(read_pattern(lexer, '/', &pattern, err));
    TRY(read_until(lexer, '}', true, &word, err));
    while (out->length <= MAX_RESULT_LENGTH && lexer->comparisons < MAX_COMPARISONS) {
        size_t length = match_length(lexer, pattern.data, value, false, true);

        if (length != NO_MATCH) {
            buffer_append(out, word.data, word.length);
            value += length;
            if (!replaces_all || !*value)
                break;
        }
        if (!*value)
            break;
        if (length == NO_MATCH || length == 0)
            buffer_append(out, value++, 1);
    }
    buffer_printf(out, "%s", value);
    return 0;
}

/* ${NAME-WORD}, ${NAME+WORD} and ${NAME?WORD}. `value` is NULL if it counts as not set. */
static int choose(struct lexer *lexer, char sign, const char *name, const char *value,
                  struct buffer *out, struct error *err)
{
    AUTO_BUFFER struct buffer word = {0};

    TRY(read_until(lexer, '}', false, &word, err));
    if (sign == '?' && !value)
        return fail(err, json_object_get(lexer->variables, name) ? EINVAL : ENOENT, "%s: %s", name,
                    word.length ? word.data : "it must have a value");
    if (sign == '+')
        value = value ? word.data : "";
    buffer_printf(out, "%s", value ?: word.data);
    return 0;
}

/* The shell's special parameters, such as $1 and $@, are names too. They are never set. */
static char *read_name(struct lexer *lexer)
{
    const char *name = lexer->at;

    lexer->at += strspn(name, DIGITS) ?: strspn(name, LETTERS DIGITS "_");
    if (lexer->at == name && *name && strchr("@*#?-$!", *name))
        lexer->at++;
    return xstrndup(name, lexer->at - name);
}

/* Reads what follows the name in ${NAME...}. */
static int read_modifier(struct lexer *lexer, const char *name, struct buffer *out,
                         struct error *err)
{
    const char *value = json_get_text(lexer->variables, name);
    bool has_colon = *lexer->at == ':';
    char sign = lexer->at[has_colon];

    if (!sign)
        return fail(err, EINVAL, "a ${ is not closed");
    if (!*name || !strchr(has_colon ? "-+?" : "-+?#%/}", sign))
        return fail(err, EINVAL, "${%s%.*s is not a valid substitution", name, 1 + has_colon,
                    lexer->at);
    lexer->at += 1 + has_colon;
    if (sign == '/')
        return replace_matches(lexer, value ?: "", out, err);
    if (sign == '#' || sign == '%')
        return remove_match(lexer, sign, value ?: "", out, err);
    if (sign != '}')
        return choose(lexer, sign, name, has_colon && text_equal(value, "") ? NULL : value, out,
                      err);
    buffer_printf(out, "%s", value ?: "");
    return 0;
}

/* Reads what follows a dollar sign. */
static int substitute(struct lexer *lexer, struct buffer *out, struct error *err)
{
    bool braced = *lexer->at == '{';

    lexer->at += braced;

    AUTO_FREE char *name = read_name(lexer);
    if (!braced) {
        buffer_printf(out, "%s", *name ? json_get_text(lexer->variables, name) ?: "" : "$");
        return 0;
    }
    if (++lexer->depth > MAX_DEPTH)
        return fail(err, EINVAL, "substitutions may be nested %d deep", MAX_DEPTH);
    TRY(read_modifier(lexer, name, out, err));
    lexer->depth--;
    return 0;
}

/* Reads what follows an escape character. Inside double quotes, it escapes few characters. */
static void read_escaped(struct lexer *lexer, char quote, bool keeps_escapes, struct buffer *out)
{
    char next = *lexer->at;
    bool applies = !quote || next == '"' || next == '$' || next == lexer->escape;

    if (keeps_escapes || !applies)
        buffer_append(out, &lexer->escape, 1);
    if (applies && next)
        buffer_append(out, lexer->at++, 1);
}

/* Appends the expansion of all before `end`, and skips that character unless it is the NUL. */
static int read_until(struct lexer *lexer, char end, bool keeps_escapes, struct buffer *out,
                      struct error *err)
{
    char quote = 0;

    buffer_printf(out, "%s", "");
    while (*lexer->at && (quote || *lexer->at != end)) {
        char character = *lexer->at++;

        if (lexer->has_quotes && (quote ? character == quote : strchr("'\"", character) != NULL))
            quote = (char)(quote ? 0 : character);
        else if (quote != '\'' && character == '$')
            TRY(substitute(lexer, out, err));
        else if (quote != '\'' && character == lexer->escape)
            read_escaped(lexer, quote, keeps_escapes, out);
        else
            buffer_append(out, &character, 1);
        if (out->length > MAX_RESULT_LENGTH || lexer->comparisons >= MAX_COMPARISONS)
            return fail(err, EINVAL, "a substitution is too large");
    }
    if (quote)
        return fail(err, EINVAL, "a %c is not closed", quote);
    if (*lexer->at != end)
        return fail(err, EINVAL, "a ${ lacks its %c", end);
    lexer->at += end != '\0';
    return 0;
}

static int expand(struct lexer lexer, char **result, struct error *err)
{
    AUTO_BUFFER struct buffer out = {0};

    TRY(read_until(&lexer, '\0', false, &out, err));
    *result = buffer_take_text(&out);
    return 0;
}

int word_expand(const char *word, char escape, const json_t *variables, char **result,
                struct error *err)
{
    return expand((struct lexer){word, escape, true, variables}, result, err);
}

int heredoc_expand(const char *text, const json_t *variables, char **result, struct error *err)
{
    return expand((struct lexer){text, '\\', false, variables}, result, err);
}

char *word_quote(const char *text, char escape)
{
    struct buffer word = {0};

    for (; *text; text++) {
        if (*text == escape || strchr("$'\"", *text))
            buffer_append(&word, &escape, 1);
        buffer_append(&word, text, 1);
    }
    return buffer_take_text(&word);
}
