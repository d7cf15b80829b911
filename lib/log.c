#include "lib/log.h"

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/text.h"

void log_line(const char *level, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO_FREE char *line = text_printable(message);
    fprintf(stderr, "%s %s %s: %s\n", timestamp_of(wall_us()).text, program_invocation_short_name,
            level, line);
}
