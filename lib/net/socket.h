/*
 * Sockets, all non-blocking and close-on-exec. A function that creates one stores the descriptor
 * only on success, and the caller must then close it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

#include "lib/buffer.h"
#include "lib/error.h"

#define SOCKET_FLAGS (SOCK_NONBLOCK | SOCK_CLOEXEC)
#define MAX_PASSED_FDS 4
#define AUTO_FDS AUTO(passed_fds_done)

struct address {
    struct sockaddr_storage storage;
    socklen_t length;
};

/* File descriptors that are sent with a message on a Unix socket. */
struct passed_fds {
    int fds[MAX_PASSED_FDS];
    size_t count;
};

/* Parses "192.0.2.1:80", "[::1]:80", or an address without a port, which gets `default_port`. */
int address_parse(struct address *address, const char *text, int default_port, struct error *err)
    MUST_CHECK;
bool address_is_loopback(const struct address *address);

/* Opens a listening TCP socket. */
int socket_listen(const struct address *address, int *listener, struct error *err) MUST_CHECK;
/* Returns the port that a socket is bound to. */
int socket_port(int fd);
/* Returns the bound address and port in address_parse's format. The caller frees it. */
char *socket_local_address(int fd);
/* Opens a TCP connection. */
int socket_dial(const struct address *address, int64_t deadline, int *connection, struct error *err)
    MUST_CHECK;
/* Connects a TCP socket that already exists. */
int socket_connect(int fd, const struct address *address, int64_t deadline, struct error *err)
    MUST_CHECK;
/*
 * Returns whether there is nothing to read. An unused connection that is readable has been closed.
 */
bool socket_is_idle(int fd);
/*
 * Probes the peer after each `interval_s` of silence, and fails the connection once `count` probes
 * in a row had no answer. The connections that a listener accepts inherit this from it.
 */
void socket_enable_keepalive(int fd, int interval_s, int count);
/* Returns whether the connection was reset or has timed out, or is closed in both directions. */
bool socket_is_dead(int fd);
/* Waits for a connection, retrying after errors. Fails only with -ECANCELED. */
int socket_accept(int listener, int *connection) MUST_CHECK;
/* Accepts connections until canceled. Runs `serve` in a new fiber for each, which must close it. */
void socket_serve(int listener, void (*serve)(int connection, void *context), void *context);

/* Opens a listening Unix socket, replacing whatever is at `path`. */
int socket_listen_unix(const char *path, int type, int *listener, struct error *err) MUST_CHECK;
/* Connects to a Unix socket. `path` may have any length, but must not be a symbolic link. */
int socket_dial_unix(const char *path, int type, int *connection, struct error *err) MUST_CHECK;

/* These send and receive one message on a SOCK_SEQPACKET socket. `fds` may be NULL. */
int socket_send_packet(int fd, struct bytes packet, const struct passed_fds *fds, struct error *err)
    MUST_CHECK;
int socket_receive_packet(int fd, struct buffer *packet, struct passed_fds *fds, int64_t deadline,
                          struct error *err) MUST_CHECK;
/* Takes ownership of the descriptor. */
void passed_fds_add(struct passed_fds *fds, int fd);
void passed_fds_done(struct passed_fds *fds);
