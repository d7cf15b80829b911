#include "cli/files/remote.h"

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
