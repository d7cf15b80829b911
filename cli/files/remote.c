#include "cli/files/remote.h"

#include <string.h>

#include "lib/alloc.h"

int remote_call(const struct remote *remote, const char *verb, const char *path, json_t **reply,
                struct error *err)
{
    json_t *body = json_pack("{s:o}", "user", json_text(remote->user));

    client_set_bytes(body, "path", path);
    return client_call(
        (struct api_request){"POST", API_PATH("/sandboxes/%s/files:%s", remote->id.text, verb),
                             body, .reply = reply},
        err);
}

char *remote_content_url(const struct remote *remote, const char *path)
{
    AUTO_FREE char *escaped = client_escape(path);
    AUTO_FREE char *user = client_escape(remote->user ?: "");

    return xasprintf("/sandboxes/%s/files?path=%s%s%s", remote->id.text, escaped,
                     *user ? "&user=" : "", user);
}

void copy_warn(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);

    AUTO_FREE char *safe = text_printable(text);
    fprintf(stderr, "berth: %s\n", safe);
}

/* The API's status alone would not tell a missing file from a missing sandbox. */
bool copy_skip_unreadable(const struct error *err, bool *skipped)
{
    if ((err->code != EACCES && err->code != ENOENT) || !strstr(err->message, strerror(err->code)))
        return false;
    copy_warn("%s", text_after(err->message, "path: ") ?: err->message);
    return *skipped = true;
}

int copy_check_interrupted(struct error *err)
{
    return client_caught_signal ? fail(err, EINTR, "interrupted; nothing was copied") : 0;
}
