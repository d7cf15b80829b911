/*
 * E2B's secrets, which are stored as credentials. An E2B secret lists no hosts, so one created here
 * gains each host that the organization's rules send it to. A credential from the native API keeps
 * the hosts that it was given.
 */
#pragma once

#include "services/api/http/request.h"

int e2b_secret_create(struct request *request, struct error *err);
int e2b_secrets_list(struct request *request, struct error *err);
int e2b_secret_get(struct request *request, struct error *err);
int e2b_secret_update(struct request *request, struct error *err);
int e2b_secret_delete(struct request *request, struct error *err);

/* Finds the credential that a rule for `host` refers to, and adds the host to an E2B secret. */
int e2b_secret_use(struct request *request, const char *name, const char *host,
                   struct id *credential_id, struct error *err) MUST_CHECK;
