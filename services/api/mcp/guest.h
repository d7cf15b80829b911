/* The tools that run commands and move files. */
#pragma once

#include "services/api/mcp/tools.h"

#define DEFAULT_TIMEOUT_S 120

int mcp_run_command(struct tool_call *call, struct error *err);
int mcp_read_file(struct tool_call *call, struct error *err);
int mcp_write_file(struct tool_call *call, struct error *err);
