/* Chooses which of the user's git settings a sandbox gets. */
#pragma once

#include "cli/repo/repository.h"

/* For a user who has told git no name or address. Without them nothing could be committed. */
#define DEFAULT_GIT_NAME "Berth"
#define DEFAULT_GIT_EMAIL "berth@localhost"

/*
 * Appends a file for .git/config, with the user's name and address, remotes, upstream branches and
 * submodules. Nothing else is copied, and URLs lose their credentials.
 */
int config_for_guest(const struct repository *repository, struct buffer *file, struct error *err)
    MUST_CHECK;
/* Appends a file for .git/info/exclude, so that the sandbox ignores the same files as the user. */
int excludes_for_guest(const struct repository *repository, struct buffer *file, struct error *err)
    MUST_CHECK;
/* Returns a copy without the parts of a URL that may hold a credential. The caller frees it. */
char *url_without_credentials(const char *url);
