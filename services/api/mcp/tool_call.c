#include "services/api/mcp/tool_call.h"

#include "lib/alloc.h"

const char *tool_text(const struct tool_call *call, const char *name)
{
    return json_get_text(call->arguments.object, name);
}

int64_t tool_integer(const struct tool_call *call, const char *name, int64_t fallback)
{
    return input_get(&call->arguments, name) ? json_get_integer(call->arguments.object, name)
                                             : fallback;
}

bool tool_flag(const struct tool_call *call, const char *name)
{
    return json_is_true(input_get(&call->arguments, name));
}

int tool_add_text(struct tool_call *call, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return json_array_append_new(call->content,
                                 json_pack("{s:s,s:o}", "type", "text", "text", json_text(text)));
}

int tool_add_excerpt(struct tool_call *call, const struct excerpt *excerpt)
{
    AUTO_FREE char *text = excerpt_text(excerpt);

    return *text ? tool_add_text(call, "%s", text) : 0;
}
