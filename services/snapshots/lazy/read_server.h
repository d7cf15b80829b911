/* Answers the `snapshot_read` requests of berth-lazyfs, on STORE_READ_SOCKET. */
#pragma once

#include <stdbool.h>

/* A fiber function that never returns. It retries while the store is too full for the socket. */
void read_server_loop(void *argument);
bool read_server_is_listening(void);
