/* The tools that make, save, compare, copy and delete sandboxes. */
#pragma once

#include "services/api/mcp/tools.h"

int mcp_create(struct tool_call *call, struct error *err);
int mcp_list(struct tool_call *call, struct error *err);
int mcp_checkpoint(struct tool_call *call, struct error *err);
int mcp_diff(struct tool_call *call, struct error *err);
int mcp_rollback(struct tool_call *call, struct error *err);
int mcp_fork(struct tool_call *call, struct error *err);
int mcp_delete(struct tool_call *call, struct error *err);
