#include "lib/service/heartbeat.h"

#include <stddef.h>
#include <string.h>
#include <sys/un.h>

#include "lib/async/fiber.h"
#include "lib/net/socket.h"
#include "lib/text.h"

#define HEARTBEAT "WATCHDOG=1"

void heartbeat_loop(void *argument UNUSED)
{
    const char *path = getenv(HEARTBEAT_SOCKET_VARIABLE);
    const char *timeout = getenv(HEARTBEAT_TIMEOUT_VARIABLE);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int64_t timeout_us;

    if (!path || !timeout || !text_to_integer(timeout, 1, INT64_MAX, &timeout_us))
        return;

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCKET_FLAGS, 0);
    socklen_t length =
        offsetof(struct sockaddr_un, sun_path) + strlen(FORMAT(address.sun_path, "%s", path));
    if (*path == '@') /* an abstract socket address */
        address.sun_path[0] = '\0';
    do
        sendto(fd, HEARTBEAT, strlen(HEARTBEAT), 0, (struct sockaddr *)&address, length);
    while (fiber_sleep(timeout_us / 1000 / HEARTBEATS_PER_TIMEOUT + 1) == 0);
}
