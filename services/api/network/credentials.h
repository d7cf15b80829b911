/*
 * The routes under /credential-references. A credential is a secret that gateways add to sandboxes'
 * requests. It can be written and used, but never read back.
 */
#pragma once

#include "services/api/http/input.h"

#define MAX_CREDENTIAL_NAME_LENGTH 128

int credential_create(struct request *request, struct error *err);
int credentials_list(struct request *request, struct error *err);
int credential_rotate(struct request *request, struct error *err);
int credential_delete(struct request *request, struct error *err);

/* The rest act on the caller's credentials without replying. A `body` has the native API's form. */

/* `e2b` is NULL, or the metadata of one of E2B's secrets, which may start with no hosts. */
int credential_add(const struct input *body, const json_t *e2b, struct id *new_id,
                   struct error *err) MUST_CHECK;
/* Stores a new value, and sends it to the gateways that use the credential. */
int credential_replace(const struct input *body, const char *id, struct error *err) MUST_CHECK;
/* Refuses if a sandbox's network policy uses the credential. */
int credential_remove(struct request *request, const char *id, struct error *err) MUST_CHECK;
/* Lets the credential be sent to one more host. */
int credential_add_host(struct request *request, const char *id, const char *host,
                        struct error *err) MUST_CHECK;
/* `view` gets a new reference to the credential with that name, as it is listed. */
int credential_find(struct request *request, const char *name, json_t **view, struct error *err)
    MUST_CHECK;
