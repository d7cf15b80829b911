/* Reads text files in the encodings and line endings that editors save, on Windows too. */
#pragma once

#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

#define BLANKS " \t"

/*
 * Adds each line to an owning list as UTF-8, without its line ending or trailing blanks. The file
 * may be UTF-8, UTF-16 with a byte order mark, or Windows-1252.
 */
int text_file_read_lines(const char *path, struct list *lines, struct error *err) MUST_CHECK;
/* Reads such a file as JSON, and gives a new reference. */
int text_file_read_json(const char *path, json_t **value, struct error *err) MUST_CHECK;
/* Like text_file_read_lines, but keeps trailing blanks. */
int text_file_read_whole_lines(const char *path, struct list *lines, struct error *err) MUST_CHECK;
/* Returns what follows any leading spaces and tabs. */
char *skip_blanks(const char *line);
