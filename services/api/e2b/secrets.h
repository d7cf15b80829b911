/*
 * E2B's secrets, as credentials. E2B names no hosts with a secret, so one made here gains each host
 * that the organization's rules send it to. One made natively keeps the hosts that it was given.
 */
#pragma once

#include "services/api/http/request.h"

int e2b_secret_create(struct request *request, struct error *err);
int e2b_secrets_list(struct request *request, struct error *err);
int e2b_secret_get(struct request *request, struct error *err);
int e2b_secret_update(struct request *request, struct error *err);
int e2b_secret_delete(struct request *request, struct error *err);

/* Finds the credential that a rule for `host` names. */
int e2b_secret_use(struct request *request, const char *name, const char *host,
                   struct id *credential_id, struct error *err) MUST_CHECK;
