/* Text files as people save them, on Windows too. */
#pragma once

#include "lib/error.h"
#include "lib/list.h"

#define BLANKS " \t"

/*
 * Adds each line to an owning list as UTF-8, without its end or trailing blanks. The file may be
 * UTF-8, UTF-16 with a byte order mark, or else Windows-1252.
 */
int text_file_read_lines(const char *path, struct list *lines, struct error *err) MUST_CHECK;
char *skip_blanks(const char *line);
