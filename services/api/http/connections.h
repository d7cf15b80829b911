/*
 * Tracks the API's client connections, and limits how long and how many there are.
 *
 * A connection is closed if its client is too slow to send a request or to read a response, or no
 * longer acknowledges TCP segments. At the limit, a new connection replaces the one that the API
 * has been waiting on for longest.
 */
#pragma once

#include <netinet/in.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/async/fiber.h"

#define AUTO_CLIENT AUTO(release_client)

struct client;

/* An IPv4 address, or the /64 of an IPv6 one, because a single host often has a whole /64. */
struct peer {
    char text[INET6_ADDRSTRLEN];
};

/* The main function of a fiber that closes connections when they time out. */
void clients_run_timeouts(void *argument);
/* Returns the maximum number of connections. */
int64_t clients_maximum(void);

/*
 * Starts tracking a socket, which the caller still owns, and starts its timeout. Returns NULL if
 * the limit has been reached and every connection is busy.
 */
struct client *client_register(int socket);
struct peer client_peer(const struct client *client);
/* Returns `client`. The connection counts against the limit until all references are released. */
struct client *client_add_reference(struct client *client);
void release_client(struct client **reference);
/* Call this before closing the socket, unless the last reference is released before any wait. */
void client_forget_socket(struct client *client);

/* The API is waiting for the client, which has --client-timeout from now. */
void client_start_timeout(struct client *client);
/* Adds the time that `bytes` take at the minimum transfer rate, if the timeout is running. */
void client_extend_timeout(struct client *client, size_t bytes);
/* The API is no longer waiting for the client. */
void client_stop_timeout(struct client *client);
/* Sets the fiber to cancel if the connection is closed. It may be NULL. */
void client_set_handler(struct client *client, struct fiber *handler);
