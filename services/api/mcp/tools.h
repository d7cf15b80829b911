/* The tools that an agent is offered. Each is declared once, in tools.c. */
#pragma once

#include "services/api/http/input.h"
#include "services/api/mcp/excerpt.h"
#include "services/api/mcp/scope.h"

#define MAX_TOOL_PARAMETERS 5

/* Its arguments have been checked against the tool's parameters. */
struct tool_call {
    struct input arguments;
    json_t *content;
    struct id sandbox_id; /* if the tool takes one: it is within the scope */
};

struct parameter {
    const char *name;
    enum presence presence;
    const char *description;
    int64_t least, most; /* of an integer; both 0 for text */
};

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

json_t *tool_view(const struct tool *tool);
int tool_run(const struct tool *tool, struct tool_call *call, struct error *err) MUST_CHECK;

/* An argument; NULL or `fallback` if it is absent. */
const char *tool_text(const struct tool_call *call, const char *name);
int64_t tool_integer(const struct tool_call *call, const char *name, int64_t fallback);
/* These add to the result, and return 0. */
int tool_add_text(struct tool_call *call, const char *format, ...) PRINTF(2, 3);
int tool_add_excerpt(struct tool_call *call, const struct excerpt *excerpt);
