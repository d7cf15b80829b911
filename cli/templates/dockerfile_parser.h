/* Splits a Dockerfile into instructions and words. dockerfile.c gives them their meaning. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

struct dockerfile_parser {
    struct list lines;
    size_t next_line;
    char escape;

    /* The current instruction. */
    size_t line_number;
    struct buffer text; /* with its continuation lines joined */
    char keyword[16];   /* in upper case */
    json_t *flags;      /* its leading --name=value flags, as an object */
    const char *rest;   /* the text after the flags */
};

/* Reads the file and its `escape` directive. Call parser_done even if this fails. */
int parser_open(struct dockerfile_parser *parser, const char *path, struct error *err) MUST_CHECK;
/* Moves to the next instruction. Returns false at the end of the file. */
bool parser_next_instruction(struct dockerfile_parser *parser);
void parser_done(struct dockerfile_parser *parser);

/* Returns `rest` as a new array if it is a JSON array of strings, or else NULL. */
json_t *parser_read_array(const struct dockerfile_parser *parser);
/*
 * Adds the words of `text` to an owning list, with their quotes removed. A literal dollar sign is
 * written as \$, for expand_variables. With `single_word`, blanks do not separate words.
 */
int parser_split_words(const struct dockerfile_parser *parser, const char *text, bool single_word,
                       struct list *words, struct error *err) MUST_CHECK;
/* Fills `script` with `rest`, followed by the here-documents that it opens. */
int parser_read_script(struct dockerfile_parser *parser, struct buffer *script, struct error *err)
    MUST_CHECK;
