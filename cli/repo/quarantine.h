/*
 * Receives a sandbox's objects apart from the repository's own, and checks them. They are the only
 * thing that is taken from its repository, with two object ids.
 */
#pragma once

#include "cli/repo/repository.h"

struct quarantine {
    struct git git; /* sees the received objects as well as the repository's */
    char *directory;
    struct oid pack;        /* its checksum */
    struct oid head, tree;  /* as in a work_state. Both are empty for a submodule that is gone */
    struct buffer messages; /* in which send.sh names what it has left out; not escaped */
};

/*
 * Fetches the sandbox's HEAD and working files. `request` has the arguments of send.sh after the
 * path. On success every object has passed git fsck's checks, and nothing that they refer to is
 * missing.
 */
int quarantine_receive(struct quarantine *quarantine, struct repository *repository,
                       const char *sandbox_id, const char *const *request, struct error *err)
    MUST_CHECK;
/* Moves the objects into the repository. */
int quarantine_accept(const struct quarantine *quarantine, const struct repository *repository,
                      struct error *err) MUST_CHECK;
void quarantine_done(struct quarantine *quarantine);
