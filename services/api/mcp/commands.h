/* The MCP tools that run commands, and reach the servers that they start. */
#pragma once

#include "services/api/mcp/tool_call.h"

int mcp_run_command(struct tool_call *call, struct error *err);
int mcp_read_output(struct tool_call *call, struct error *err);
int mcp_stop_process(struct tool_call *call, struct error *err);
int mcp_search(struct tool_call *call, struct error *err);
int mcp_expose_port(struct tool_call *call, struct error *err);
