#include "cli/client/env_file.h"

#include <ctype.h>
#include <string.h>

#include "cli/client/text_file.h"
#include "lib/alloc.h"
#include "lib/text.h"

struct env_file {
    struct list lines;
    size_t next; /* the index of the next line, and so the number of the current one */
};

static bool is_blank_or_comment(const char *text)
{
    return !*skip_blanks(text) || *skip_blanks(text) == '#';
}

/* `at` is the opening quote. The value may go on over the following lines. */
static int read_quoted(struct env_file *file, const char *at, struct buffer *value,
                       struct error *err)
{
    char quote = *at++;

    while (*at != quote) {
        if (!*at && file->next == file->lines.count)
            return fail(err, EINVAL, "the value lacks its closing %c", quote);
        if (!*at) {
            buffer_append(value, "\n", 1);
            at = file->lines.items[file->next++];
        } else if (quote == '"' && at[0] == '\\' && at[1] && strchr("\"\\n", at[1])) {
            buffer_append(value, at[1] == 'n' ? "\n" : at + 1, 1);
            at += 2;
        } else {
            buffer_append(value, at++, 1);
        }
    }
    if (!is_blank_or_comment(at + 1))
        return fail(err, EINVAL, "text follows the closing %c; put quotes around the whole value",
                    quote);
    return 0;
}

/* As in a shell and in Compose, # starts a comment only after a blank. */
static void read_unquoted(const char *text, struct buffer *value)
{
    const char *start = skip_blanks(text), *end = start;

    for (const char *at = start;
         *at && !(*at == '#' && at > text && isblank((unsigned char)at[-1])); at++)
        if (!isblank((unsigned char)*at))
            end = at + 1;
    buffer_append(value, start, end - start);
}

static const char *skip_export(const char *line)
{
    const char *rest = text_after(line, "export");

    return rest && isblank((unsigned char)*rest) ? skip_blanks(rest) : line;
}

/* No message quotes the line, which may have a secret. */
static int read_variable(struct env_file *file, const char *line, struct list *variables,
                         struct error *err)
{
    const char *start = skip_export(line);
    AUTO_FREE char *name = xstrndup(start, strcspn(start, "=" BLANKS));
    const char *rest = skip_blanks(start + strlen(name));
    AUTO_BUFFER struct buffer variable = {0};

    if (!text_made_of(name, LETTERS DIGITS "_.-", SIZE_MAX) || (*rest && *rest != '='))
        return fail(err, EINVAL, "expected NAME=VALUE");
    if (!*rest && !getenv(name))
        return fail(
            err, EINVAL,
            "a name alone takes its value from the environment, which has none; write NAME=VALUE");

    buffer_printf(&variable, "%s=", name);
    if (!*rest)
        buffer_printf(&variable, "%s", getenv(name));
    else if (strspn(skip_blanks(rest + 1), "\"'") > 0)
        TRY(read_quoted(file, skip_blanks(rest + 1), &variable, err));
    else
        read_unquoted(rest + 1, &variable);
    list_add(variables, buffer_take_text(&variable));
    return 0;
}

static void env_file_done(struct env_file *file)
{
    list_done_owning(&file->lines);
}

static int read_file(const char *path, struct list *variables, struct error *err)
{
    AUTO(env_file_done) struct env_file file = {0};

    TRY(text_file_read_lines(path, &file.lines, err));
    while (file.next < file.lines.count) {
        const char *line = skip_blanks(file.lines.items[file.next++]);
        size_t number = file.next;

        if (!is_blank_or_comment(line) && read_variable(&file, line, variables, err) < 0)
            return fail_context(err, "%s, line %zu", path, number);
    }
    return 0;
}

int env_files_prepend(const struct list *paths, struct list *variables, struct error *err)
{
    AUTO_LIST struct list given = *variables;

    *variables = (struct list){0};
    for (size_t i = 0; i < paths->count; i++)
        if (read_file(paths->items[i], variables, err) < 0)
            return fail_context(err, "--env-file");
    for (size_t i = 0; i < given.count; i++)
        list_add(variables, given.items[i]);
    return 0;
}
