/*
 * The Model Context Protocol over streamable HTTP. It keeps no session: each POST is one message,
 * and is answered in JSON. See docs/guides/mcp.md.
 */
#pragma once

#include "services/api/http/request.h"

int mcp_serve(struct request *request, struct error *err);
