/* One call of an MCP tool: its arguments, and the result that the tool builds. */
#pragma once

#include "services/api/http/input.h"
#include "services/api/mcp/excerpt.h"

/* For the tools that take a `timeout`. */
#define DEFAULT_TIMEOUT_S 120
/* Measured in base64. This is about the most that models accept. */
#define MAX_IMAGE_SIZE MIB(4)
/* The lines of any list in a result. */
#define MAX_LISTED 200

struct tool_call {
    struct input arguments; /* already checked against the tool's parameters */
    json_t *content;        /* the result so far */
    struct id sandbox_id;   /* if the tool takes a sandbox; already checked against the scope */
};

/* These return an argument, or else NULL or `fallback` if it is absent. */
const char *tool_text(const struct tool_call *call, const char *name);
int64_t tool_integer(const struct tool_call *call, const char *name, int64_t fallback);
bool tool_flag(const struct tool_call *call, const char *name);

/* These add to the result and return 0, so that a tool can return their value. */
int tool_add_text(struct tool_call *call, const char *format, ...) PRINTF(2, 3);
int tool_add_excerpt(struct tool_call *call, const struct excerpt *excerpt);
