/* The syntax of a Dockerfile. What its instructions mean is in dockerfile.c. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

struct dockerfile_parser {
    struct list lines;
    size_t next_line;
    char escape;

    /* The instruction in hand. */
    size_t line_number;
    struct buffer text; /* whole, on one line */
    char keyword[16];   /* in capitals */
    json_t *flags;      /* its leading --name=value, by name */
    const char *rest;   /* what follows those */
};

int parser_open(struct dockerfile_parser *parser, const char *path, struct error *err) MUST_CHECK;
/* Returns whether there is another. */
bool parser_next_instruction(struct dockerfile_parser *parser);
void parser_done(struct dockerfile_parser *parser);

/* A new array, if the rest is a JSON array of strings; else NULL. */
json_t *parser_read_array(const struct dockerfile_parser *parser);
/*
 * Adds the words of `text` to an owning list, without their quotes, and with a dollar sign that
 * stands for itself as \$. If `whole`, blanks divide nothing.
 */
int parser_split_words(const struct dockerfile_parser *parser, const char *text, bool single_word,
                       struct list *words, struct error *err) MUST_CHECK;
/* Makes `script` the rest, with the here-documents that it opens. */
int parser_read_script(struct dockerfile_parser *parser, struct buffer *script, struct error *err)
    MUST_CHECK;
