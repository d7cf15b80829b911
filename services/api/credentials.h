/* /credential-references: secrets that can be written and used, but never read. */
#pragma once

#include "schemas/events.h"
#include "services/api/request.h"

int credential_create(struct request *request, struct error *err);
int credentials_list(struct request *request, struct error *err);
int credential_rotate(struct request *request, struct error *err);
int credential_delete(struct request *request, struct error *err);

/* Handles credential.wanted. */
int credentials_hear_want(struct bus_event *event, struct error *err);
