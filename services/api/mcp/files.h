/* The MCP tools that read, write, edit and list files. */
#pragma once

#include "services/api/mcp/tool_call.h"

int mcp_read_file(struct tool_call *call, struct error *err);
int mcp_write_file(struct tool_call *call, struct error *err);
int mcp_edit_file(struct tool_call *call, struct error *err);
int mcp_list_directory(struct tool_call *call, struct error *err);
