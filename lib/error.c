#include "lib/error.h"

#include <string.h>

#include "lib/alloc.h"

/* Formats into a temporary string, so that the old message may be one of the arguments. */
static void format_message(struct error *err, const char *cause, const char *format,
                           va_list arguments)
{
    AUTO_FREE char *context = xvasprintf(format, arguments);
    AUTO_FREE char *whole = cause ? xasprintf("%s: %s", context, cause) : TAKE(context);

    snprintf(err->message, sizeof(err->message), "%s", whole);
}

void error_set(struct error *err, int code, const char *format, ...)
{
    va_list arguments;

    err->code = code;
    va_start(arguments, format);
    format_message(err, NULL, format, arguments);
    va_end(arguments);
}

void error_set_errno(struct error *err, int code, const char *format, ...)
{
    va_list arguments;

    err->code = code;
    va_start(arguments, format);
    format_message(err, strerror(code), format, arguments);
    va_end(arguments);
}

void error_prefix(struct error *err, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    format_message(err, err->message, format, arguments);
    va_end(arguments);
}
