/* Sends a repository on this machine to a sandbox. What it leaves out goes to standard error. */
#pragma once

#include "cli/repo/repository.h"
#include "lib/id.h"
#include "lib/json.h"

#define AUTO_PUSH AUTO(push_done)

/* A repository that has been packed, and can be sent. */
struct push {
    struct list repositories;
    json_t *sandbox;       /* as the API describes it, or NULL if it has yet to be made */
    struct list arguments; /* for receive.sh */
    struct id upload;      /* names the archive in the sandbox */
    char *archive;         /* its path here */
    bool is_first;         /* the sandbox has no repository yet */
    struct notes left_out;
};

/*
 * Sends what has changed in the repository that contains `directory`, or all of it the first time.
 * Unless `force` is set, it fails rather than overwrite what has changed in the sandbox.
 */
int repo_push(const char *directory, const char *sandbox_id, bool force, struct error *err)
    MUST_CHECK;

/* The two halves of repo_push. `sandbox_id` may be NULL at first, for a sandbox yet to be made. */
int push_prepare(struct push *push, const char *directory, const char *sandbox_id, bool force,
                 struct error *err) MUST_CHECK;
int push_send(const struct push *push, const char *sandbox_id, struct error *err) MUST_CHECK;
void push_done(struct push *push);
