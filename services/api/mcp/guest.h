/* The MCP tools that run commands, and read and write files. */
#pragma once

#include "services/api/mcp/tool_call.h"

int mcp_run_command(struct tool_call *call, struct error *err);
int mcp_read_file(struct tool_call *call, struct error *err);
int mcp_write_file(struct tool_call *call, struct error *err);
