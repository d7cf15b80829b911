/*
 * The profile says where the API is and which key to use. It comes from the flags, or else from
 * the environment, the current context, or the client file that `berth up` writes.
 */
#pragma once

#include "lib/error.h"
#include "lib/json.h"

#define CLIENT_FILE "client.json"
/* The context that stands for the client file. It is never stored. */
#define LOCAL_CONTEXT "local"

struct profile {
    const char *url, *token;
    const char *state; /* the state directory, or NULL if no client file was read */
};

/* Returns the path of a file in the user's ~/.config/berth. The caller frees it. */
char *profile_home_path(const char *name);
/* Checks the flags that select a stack, and makes them override the environment's choice. */
void profile_read_flags(void);
/* For a command about this host, which uses a context only if it is asked to. */
void profile_ignore_current_context(void);
/* Gives the profile, which is read on the first call and never freed. */
int profile_load(const struct profile **loaded, struct error *err) MUST_CHECK;

/*
 * Writes the client file into the state directory, and into the home directory of the user who ran
 * sudo. Only that user can read it.
 */
int profile_save(const struct profile *profile, struct error *err) MUST_CHECK;
/* Removes the client file from that home directory, if it belongs to the stack in `state`. */
void profile_remove(const char *state);

/* Gives a new reference to {"current": NAME, "contexts": {NAME: {"url", "token"}}}. */
int profile_load_contexts(json_t **file, struct error *err) MUST_CHECK;
int profile_save_contexts(const json_t *file, struct error *err) MUST_CHECK;
