#include "bus/listen.h"

#include <string.h>

#include "bus/connection.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/net/socket.h"
#include "lib/text.h"

#define RETRY_INTERVAL_MS 100

static char *own_address(void)
{
    char *address;

    while (natsConnection_GetLocalIPAndPort(connection_get(), &address, &(int){0}) != NATS_OK)
        fiber_sleep(RETRY_INTERVAL_MS);
    return address;
}

int bus_listen(enum setting setting, int *listener, struct error *err)
{
    const char *given = setting_text(setting) ?: ":0";
    int64_t port = 0;
    AUTO_FREE char *text = text_to_integer(text_after(given, ":"), 0, UINT16_MAX, &port)
                               ? own_address()
                               : xstrdup(given);
    struct address address;

    if (address_parse(&address, text, (int)port, err) < 0 ||
        socket_listen(&address, listener, err) < 0)
        return fail_context(err, "--%s %s", setting_rows[setting].flag, text);
    return 0;
}
