/* The tool that runs a cell in a sandbox's code interpreter. */
#pragma once

#include "services/api/mcp/tool_call.h"

int mcp_run_code(struct tool_call *call, struct error *err);
