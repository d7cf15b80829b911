/* The tools that the MCP server offers. Each is declared once, in the table in tools.c. */
#pragma once

#include "services/api/mcp/tool_call.h"

#define MAX_TOOL_PARAMETERS 5

struct parameter {
    const char *name;
    enum presence presence;
    const char *description;
    int64_t minimum, maximum; /* of an integer; both are 0 for the other types */
    bool is_flag;
};

/* Becomes the tool's readOnlyHint and destructiveHint. */
enum effect { READS, CHANGES, DESTROYS };

struct tool {
    const char *name;
    int (*run)(struct tool_call *call, struct error *err);
    enum effect effect;
    const char *description;
    struct parameter parameters[MAX_TOOL_PARAMETERS + 1];
};

/* Ends with a row of zeros. */
extern const struct tool tools[];

/* Returns the tool's entry for tools/list, as a new reference. */
json_t *tool_view(const struct tool *tool);
/* Checks the arguments, and that any sandbox among them is within the scope. Then runs the tool. */
int tool_run(const struct tool *tool, struct tool_call *call, struct error *err) MUST_CHECK;
