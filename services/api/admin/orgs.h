/* The routes by which operators manage organizations, their limits and their API keys. */
#pragma once

#include "services/api/http/request.h"

int org_create(struct request *request, struct error *err);
int org_update(struct request *request, struct error *err);
int orgs_list(struct request *request, struct error *err);
int api_key_create(struct request *request, struct error *err);
int api_keys_list(struct request *request, struct error *err);
int api_key_delete(struct request *request, struct error *err);
