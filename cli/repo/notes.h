/* Names what a push or a pull has left out. */
#pragma once

#include "lib/buffer.h"

struct notes {
    struct buffer text; /* whole lines, safe for a terminal */
    int count;          /* including those that were too many to list */
};

/* Adds a line, which may have text from a guest. */
void notes_add(struct notes *notes, const char *format, ...) PRINTF(2, 3);
/*
 * Adds a note if `line` is one in which git add or send.sh names something that it has left out.
 * `path` is that of the repository that the line is about.
 */
void notes_add_message(struct notes *notes, const char *path, const char *line);
/* Appends the notes under a heading, unless there are none. */
void notes_append(const struct notes *notes, const char *heading, struct buffer *text);
void notes_done(struct notes *notes);
