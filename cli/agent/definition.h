/* Reads the JSON files that describe coding agents. docs/guides/agents.md lists their fields. */
#pragma once

#include "lib/error.h"
#include "lib/json.h"

#define AUTO_DEFINITION AUTO(definition_done)

/* Everything points into `file`. */
struct definition {
    json_t *file;
    char *name;
    const char *reference; /* as the user gave it */
    const char *description, *from;
    json_int_t memory_mib;
    const char *install, *setup, *terminal, *prompt; /* for /bin/sh; the first two may be NULL */
    const char *url, *url_variable, *key_variable;   /* `url_variable` may be NULL */
    const char *header, *prefix;                     /* for the key; NULL for a bearer token */
    json_t *allow, *env;                             /* may be NULL */
};

/* `reference` is an agent's name, or the path of a file. The user's own files come first. */
int definition_load(const char *reference, struct definition *definition, struct error *err)
    MUST_CHECK;
/* Gives a new array with the name, description, key and source of each agent. */
int definitions_list(json_t **rows, struct error *err) MUST_CHECK;
void definition_done(struct definition *definition);
