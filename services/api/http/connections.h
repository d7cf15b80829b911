/*
 * The API's TCP connections. One is cut if its client is late with its next move, has stopped
 * reading or has vanished; and when there are too many, the one that has owed a move for longest
 * makes way.
 */
#pragma once

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/async/fiber.h"

#define AUTO_CLIENT AUTO(release_client)

struct client;

/* An IPv4 address, or the /64 of an IPv6 one, since a single host commonly has all of that. */
struct peer {
    char text[INET6_ADDRSTRLEN];
};

/* A fiber's whole life: cuts the connections that are due. */
void clients_run_timeouts(void *argument);
/* How many there may be. */
int64_t clients_maximum(void);

/* Watches the socket, which stays the caller's, and awaits its first move. NULL if all are busy. */
struct client *client_register(int socket);
struct peer client_peer(const struct client *client);
/* Another reference. The connection counts until the last is released. */
struct client *client_add_reference(struct client *client);
void release_client(struct client **reference);
/* Before the socket is closed, unless by the last reference's holder and with no wait between. */
void client_forget_socket(struct client *client);

/* The next move is the client's, and is due within --client-timeout. */
void client_start_timeout(struct client *client);
/* Gives it time for this many more bytes, at the slowest rate that is borne. */
void client_extend_timeout(struct client *client, size_t bytes);
/* The next move is the API's. */
void client_stop_timeout(struct client *client);
/* The fiber to cancel if the connection is cut, or NULL. */
void client_set_handler(struct client *client, struct fiber *servant);
