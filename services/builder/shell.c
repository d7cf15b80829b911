#include "services/builder/shell.h"

#include "lib/alloc.h"
#include "lib/text.h"

void shell_quote(struct buffer *script, const char *text)
{
    buffer_printf(script, "'");
    for (; *text; text++)
        buffer_printf(script, *text == '\'' ? "'\\%c'" : "%c", *text);
    buffer_printf(script, "'");
}

json_t *shell_argv(const json_t *command)
{
    return json_is_array(command) ? json_deep_copy(command)
                                  : json_pack("[s,s,O]", "/bin/sh", "-c", command);
}

char *shell_describe(const json_t *command)
{
    const char *option = json_string_value(json_array_get(command, 1));

    /* For `sh -c SCRIPT`, show only the script. */
    if (text_equal(option, "-c"))
        command = json_array_get(command, json_array_size(command) - 1);
    return json_is_array(command) ? json_serialize(command) : xstrdup(json_string_value(command));
}
