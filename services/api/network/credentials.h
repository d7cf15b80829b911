/* /credential-references: secrets that can be written and used, but never read. */
#pragma once

#include "services/api/http/input.h"

#define MAX_CREDENTIAL_NAME_LENGTH 128

int credential_create(struct request *request, struct error *err);
int credentials_list(struct request *request, struct error *err);
int credential_rotate(struct request *request, struct error *err);
int credential_delete(struct request *request, struct error *err);

/*
 * The same with no reply, for a body in the native form. `e2b` is for the column of that name; with
 * one, the credential may start with no hosts.
 */
int credential_add(const struct input *body, const json_t *e2b, struct id *made_id,
                   struct error *err) MUST_CHECK;
int credential_replace(const struct input *body, const char *id, struct error *err) MUST_CHECK;
int credential_remove(struct request *request, const char *id, struct error *err) MUST_CHECK;
int credential_add_host(struct request *request, const char *id, const char *host,
                        struct error *err) MUST_CHECK;

/* The caller's credential of that name, as it is listed. */
int credential_find(struct request *request, const char *name, json_t **view, struct error *err)
    MUST_CHECK;
