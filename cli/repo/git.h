/* Runs the host's git. No shell is involved, and the user's hooks do not run. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/error.h"
#include "lib/list.h"

/* The id of a git object in hex. It is empty if there is no such object. */
struct oid {
    char text[65];
};

/* Where git runs. */
struct git {
    const char *directory;
    const char *index; /* an index file to use in place of the user's, or NULL */
    /*
     * An object directory with what a guest has sent, or NULL. With one, git's memory, CPU time and
     * output are limited.
     */
    const char *quarantine;
    struct buffer *messages; /* unless NULL, gets git's standard error, in English */
};

struct git_lookup {
    const char *revision, *type;
    struct oid *oid; /* gets the result */
};

/*
 * Runs git with `input`, which may be NULL, and appends its output to `output` unless that is NULL.
 * Fails with git's own message: -ESRCH if it exits with 1, which often means "no", or else -ECHILD.
 */
int git_run(const struct git *git, const char *const *arguments, const char *input,
            struct buffer *output, struct error *err) MUST_CHECK;
/* Runs a command that prints an object's id. */
int git_read_oid(const struct git *git, const char *const *arguments, struct oid *oid,
                 struct error *err) MUST_CHECK;
int git_empty_tree(const struct git *git, struct oid *tree, struct error *err) MUST_CHECK;
/* Runs a command that answers with its exit status. A failure counts as no. */
bool git_test(const struct git *git, const char *const *arguments);
/* Returns the id of `revision` as a "commit" or a "tree", which is empty if there is none. */
struct oid git_resolve(const struct git *git, const char *revision, const char *type);
/* Does several of those with one process. The last lookup has no revision. */
void git_resolve_all(const struct git *git, const struct git_lookup *lookups);
bool git_is_ancestor(const struct git *git, const char *ancestor, const char *commit);

/* Returns the empty id unless `text`, which may be NULL, is a whole SHA-1 or SHA-256 in hex. */
struct oid oid_parse(const char *text);
bool oid_equal(struct oid left, struct oid right);
/* Removes and returns the next item of output that `separator` divides. Returns NULL at the end. */
char *git_next_item(struct buffer *output, char separator);
