/* The syntax of a Dockerfile. What its instructions mean is in dockerfile.c. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

struct instructions {
    struct list lines;
    size_t next;
    char escape;

    /* The instruction in hand. */
    size_t line_number;
    struct buffer text; /* whole, on one line */
    char keyword[16];   /* in capitals */
    json_t *flags;      /* its leading --name=value, by name */
    const char *rest;   /* what follows those */
};

int instructions_open(struct instructions *file, const char *path, struct error *err) MUST_CHECK;
/* Returns whether there is another. */
bool instructions_next(struct instructions *file);
void instructions_done(struct instructions *file);

/* A new array, if the rest is a JSON array of strings; else NULL. */
json_t *instruction_array(const struct instructions *file);
/*
 * Adds the words of `text` to an owning list, without their quotes, and with a dollar sign that
 * stands for itself as \$. If `whole`, blanks divide nothing.
 */
int instruction_split(const struct instructions *file, const char *text, bool whole,
                      struct list *words, struct error *err) MUST_CHECK;
/* Makes `script` the rest, with the here-documents that it opens. */
int instruction_script(struct instructions *file, struct buffer *script, struct error *err)
    MUST_CHECK;
