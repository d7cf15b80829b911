#include "services/api/console_files.h"

#include <string.h>

#include "lib/embedded.h"

#define COMMON_POLICY "default-src 'none'; script-src 'self'; base-uri 'none'; form-action 'none'; "
/* Trusted Types with no policy: the browser refuses to parse any string as markup. */
#define PAGE_POLICY \
    COMMON_POLICY \
    "style-src 'self'; img-src 'self'; connect-src 'self'; frame-src 'self'; " \
    "frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
/* xterm.js needs inline styles. They can load nothing, and affect only the terminal's frame. */
#define SCREEN_POLICY COMMON_POLICY "style-src 'self' 'unsafe-inline'; frame-ancestors 'self'"

extern const struct embedded_file console_files[];

static const struct {
    const char *extension, *type;
} content_types[] = {
    {".css", "text/css; charset=utf-8"},
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".svg", "image/svg+xml"},
};

static const char *content_type_of(const char *name)
{
    for (size_t i = 0; i < COUNT(content_types); i++)
        if (text_equal(strrchr(name, '.'), content_types[i].extension))
            return content_types[i].type;
    return NULL;
}

int console_serve(struct request *request, struct error *err)
{
    const char *name = request_parameter(request, "file") ?: "index.html";
    const struct embedded_file *file = console_files;

    while (file->name && !text_equal(file->name, name))
        file++;
    if (!file->name)
        return refuse(request, err, NOT_FOUND, "the console has no file '%s'", name);
    http_set_header(request->http, "Content-Security-Policy",
                    text_equal(name, "screen.html") ? SCREEN_POLICY : PAGE_POLICY);
    http_set_header(request->http, "Referrer-Policy", "no-referrer");
    http_set_header(request->http, "Cache-Control", "no-cache");
    return reply_constant(request, content_type_of(name), file->data);
}
