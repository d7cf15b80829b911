#include "lib/service/health.h"

#include <assert.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/log.h"
#include "lib/net/socket.h"
#include "lib/net/stream.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define REQUEST_TIMEOUT SECONDS(5)
#define MAX_CHECKS 8

static int (*checks[MAX_CHECKS])(struct error *err);
static size_t check_count;

void health_require(int (*check)(struct error *err))
{
    assert(check_count < MAX_CHECKS);
    checks[check_count++] = check;
}

static int check_all(struct error *err)
{
    for (size_t i = 0; i < check_count; i++)
        TRY(checks[i](err));
    return check_count ? 0 : fail(err, EAGAIN, "starting");
}

static int respond(struct stream *probe, struct error *err)
{
    const char *status = "200 OK", *text = "ok";

    probe->deadline = deadline_in(REQUEST_TIMEOUT);
    TRY(stream_require_delimiter(probe, "\r\n\r\n", KIB(8), NULL, err));

    bool asks_readiness = text_after(probe->input.data, "GET /readyz ");
    if (asks_readiness && check_all(err) < 0) {
        status = "503 Service Unavailable";
        text = err->message;
    } else if (!asks_readiness && !text_after(probe->input.data, "GET /healthz ")) {
        status = "404 Not Found";
        text = "there are only /healthz and /readyz";
    }

    AUTO_FREE char *reply = xasprintf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\n"
                                      "Content-Length: %zu\r\nConnection: close\r\n\r\n%s\n",
                                      status, strlen(text) + 1, text);
    return stream_write(probe, reply, strlen(reply), err);
}

static void serve(int connection, void *context UNUSED)
{
    AUTO_STREAM struct stream *probe = stream_new(connection);
    struct error err;

    respond(probe, &err);
}

void health_serve(void *argument UNUSED)
{
    const char *text = setting_given(SETTING_HEALTH_ADDRESS);
    struct address address;
    struct error err;
    int listener;

    if (!text)
        return;
    if (address_parse(&address, text, 0, &err) < 0 || socket_listen(&address, &listener, &err) < 0)
        die("--health-address %s: %s", text, err.message);
    socket_serve(listener, serve, NULL);
}
