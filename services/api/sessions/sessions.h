/*
 * The routes that create, list and revoke sessions. A command is a process session whose response
 * has a different format.
 */
#pragma once

#include "services/api/http/request.h"

int command_create(struct request *request, struct error *err);
int process_session_create(struct request *request, struct error *err);
int terminal_session_create(struct request *request, struct error *err);
int process_session_reopen(struct request *request, struct error *err);
int port_session_create(struct request *request, struct error *err);
int watch_session_create(struct request *request, struct error *err);
int sessions_list(struct request *request, struct error *err);
int session_get(struct request *request, struct error *err);
int session_revoke(struct request *request, struct error *err);
