#include "cli/repo/notes.h"

#include <stdarg.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

#define MAX_LISTED_NOTES 20
#define MAX_NOTE_LENGTH 400

/* A line has a name between `start` and `end`. Its note has the name before `explanation`. */
static const struct message {
    const char *start, *end, *explanation;
    bool is_path; /* the name is a path in the repository */
} messages[] = {
    {"error: '", "' does not have a commit checked out", "is a repository with no commit", true},
    {"error: open(\"", "\"): ", "cannot be read", true},
    {"warning: could not open directory '", "': ", "cannot be read", true},
    {"branch '", "'", "is another branch with new commits"},
    {"stash '", "'", "has stashed changes"},
    {"worktree '", "'", "is a linked worktree"},
};

void notes_add(struct notes *notes, const char *format, ...)
{
    char line[MAX_NOTE_LENGTH];
    va_list arguments;

    if (++notes->count > MAX_LISTED_NOTES)
        return;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    AUTO_FREE char *safe = text_printable(line);
    buffer_printf(&notes->text, "  %s\n", safe);
}

static const char *find_last(const char *text, const char *part)
{
    const char *last = NULL;

    for (; (text = strstr(text, part)); text++)
        last = text;
    return last;
}

void notes_add_message(struct notes *notes, const char *path, const char *line)
{
    for (size_t i = 0; i < sizeof(messages) / sizeof(*messages); i++) {
        const struct message *message = &messages[i];
        const char *name = text_after(line, message->start);
        const char *end = name ? find_last(name, message->end) : NULL;

        if (!end)
            continue;

        AUTO_FREE char *copy = xstrndup(name, end - name);
        if (message->is_path || !*path)
            notes_add(notes, "%s%.200s %s", path, copy, message->explanation);
        else
            notes_add(notes, "in %s: %.200s %s", path, copy, message->explanation);
    }
}

void notes_append(const struct notes *notes, const char *heading, struct buffer *text)
{
    if (notes->count > 0)
        buffer_printf(text, "%s\n%s", heading, notes->text.data);
    if (notes->count > MAX_LISTED_NOTES)
        buffer_printf(text, "  and %d more\n", notes->count - MAX_LISTED_NOTES);
}

void notes_done(struct notes *notes)
{
    buffer_done(&notes->text);
}
