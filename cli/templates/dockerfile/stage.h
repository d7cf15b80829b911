/* A stage of a Dockerfile while it is being translated, and what its instructions share. */
#pragma once

#include "cli/templates/build_context.h"
#include "cli/templates/dockerfile/parser.h"

struct dockerfile_options {
    const char *path;
    const struct file_tree *context;
    const json_t *arguments, *secrets; /* objects of strings */
    const char *target;                /* NULL for the last stage */
    json_t *base;                      /* a recipe's `from` that replaces the target's, or NULL */
    const json_t *triggers; /* the ONBUILD triggers of each image that is known to have any */
};

/* What all stages share. */
struct translation {
    const struct dockerfile_options *options;
    struct dockerfile file;
    json_t *global_arguments; /* the variables from before the first FROM */
    json_t *used_arguments;   /* a set of the names that any ARG declares */
    json_t *used_secrets;     /* those of the options that a step mounts */
    struct list *notes;
};

struct stage {
    struct translation *translation;
    const struct instruction *instruction; /* the current one */
    /* For each stage, image or template that the instruction reads, its index in the recipe. */
    json_t *sources;

    json_t *steps;
    json_t *variables; /* those that ARG and ENV have set; the base may have more */
    json_t *arguments; /* what ARG has set since the last step, which the next step carries */
    json_t *assumed;   /* the results of stage_expand_now, which the next step carries */
    json_t *shell, *entrypoint, *command, *healthcheck; /* each NULL until it is set */
    bool sets_command;                                  /* it has a CMD that is not inherited */
};

/* Starts a stage, which inherits from `base` unless that is NULL. */
void stage_init(struct stage *stage, struct translation *translation, const struct stage *base);
void stage_done(struct stage *stage);

/* Adds a step, labelled with the current instruction. Takes `step`. */
void stage_add_step(struct stage *stage, json_t *step);
/* Adds a note about the current instruction. */
void stage_note(struct stage *stage, const char *format, ...) PRINTF(2, 3);
/* Returns the current instruction's command for a recipe: a new array, or a string for a shell. */
json_t *stage_command(const struct stage *stage, const char *script);

/*
 * Checks a word that the builder will expand. Unless `result` is NULL, it gets the expansion
 * without the base's variables, which the caller frees.
 */
int stage_check_word(const struct stage *stage, const char *word, char **result, struct error *err)
    MUST_CHECK;
/*
 * Expands a word whose value is needed before the build, such as the name of a file to upload. The
 * next step fails if the base's variables would have given another result.
 */
int stage_expand_now(struct stage *stage, const char *word, char **result, struct error *err)
    MUST_CHECK;
