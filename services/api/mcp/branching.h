/* The MCP tools that create, list, checkpoint, compare, roll back, fork and delete sandboxes. */
#pragma once

#include "services/api/mcp/tool_call.h"

int mcp_create(struct tool_call *call, struct error *err);
int mcp_list(struct tool_call *call, struct error *err);
int mcp_checkpoint(struct tool_call *call, struct error *err);
int mcp_diff(struct tool_call *call, struct error *err);
int mcp_rollback(struct tool_call *call, struct error *err);
int mcp_fork(struct tool_call *call, struct error *err);
int mcp_delete(struct tool_call *call, struct error *err);
