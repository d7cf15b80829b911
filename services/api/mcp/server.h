/*
 * Serves the Model Context Protocol over streamable HTTP. It is stateless: each POST carries one
 * message, and gets a JSON response. See docs/guides/mcp.md.
 */
#pragma once

#include "services/api/http/request.h"

int mcp_serve(struct request *request, struct error *err);
