/* Splits a Dockerfile into instructions, and checks their syntax. Nothing is expanded here. */
#pragma once

#include <stdbool.h>

#include "lib/error.h"
#include "lib/json.h"
#include "lib/list.h"

struct instruction {
    size_t line;
    char *text;       /* with its continuation lines joined */
    char keyword[16]; /* in upper case; for ONBUILD, that of the instruction that follows */
    bool is_trigger;  /* it follows ONBUILD */
    json_t *flags;    /* for each name, an array of its values */
    json_t *words;    /* for ENV and LABEL, names and values alternate; a shell command is one */
    bool is_json;     /* the words were a JSON array */
    json_t *heredocs; /* an array of {word, name, text, expands, script} */
};

struct dockerfile {
    char escape;
    size_t check_line; /* that of the directive `check`, or 0 */
    struct list instructions;
};

/* Call dockerfile_done even if this fails. An error names the file and the line. */
int dockerfile_parse(struct dockerfile *file, const char *path, struct error *err) MUST_CHECK;
/* The same for an image's array of ONBUILD triggers, which all get the `line` of its FROM. */
int dockerfile_parse_triggers(struct dockerfile *file, const json_t *triggers, size_t line,
                              struct error *err) MUST_CHECK;
void dockerfile_done(struct dockerfile *file);

/* These return NULL if there is no such word or flag. */
const char *instruction_word(const struct instruction *instruction, size_t index);
const char *instruction_flag(const struct instruction *instruction, const char *name);
/* Returns the here-document that a word such as <<END opens, or NULL. */
const json_t *instruction_heredoc(const struct instruction *instruction, const char *word);

/* Converts ASCII text in place with tolower or toupper, and returns it. */
char *change_case(char *text, int (*convert)(int));
