/* Sockets, all non-blocking and close-on-exec. A function that makes one returns it. */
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

/* Descriptors that travel with a message on a Unix socket. */
struct passed_fds {
    int fds[MAX_PASSED_FDS];
    size_t count;
};

/* Reads "192.0.2.1:80", "[::1]:80", or an address alone, which gets `default_port`. */
int address_parse(struct address *address, const char *text, int default_port, struct error *err)
    MUST_CHECK;
bool address_is_loopback(const struct address *address);

int socket_listen(const struct address *address, int *listener, struct error *err) MUST_CHECK;
/* The port that a socket is bound to. */
int socket_port(int fd);
/* Its address and port as address_parse reads them, for the caller to free. */
char *socket_local_address(int fd);
int socket_dial(const struct address *address, int64_t deadline, int *connection, struct error *err)
    MUST_CHECK;
/* Connects a TCP socket that was made elsewhere. */
int socket_connect(int fd, const struct address *address, int64_t deadline, struct error *err)
    MUST_CHECK;
/* Whether an idle connection is still good: one with anything to read has been closed. */
bool socket_is_idle(int fd);
/* Waits for a connection, riding out passing failures; only -ECANCELED ends that. */
int socket_accept(int listener, int *connection) MUST_CHECK;
/* Accepts until cancelled, and gives each connection to a fiber that must close it. */
void socket_serve(int listener, void (*serve)(int connection, void *context), void *context);

/* Replaces whatever is at `path`. */
int socket_listen_unix(const char *path, int type, int *listener, struct error *err) MUST_CHECK;
/* `path` may be of any length, but not a symbolic link. */
int socket_dial_unix(const char *path, int type, int *connection, struct error *err) MUST_CHECK;

/* One message on a SOCK_SEQPACKET socket. `fds` may be NULL. */
int socket_send_packet(int fd, struct bytes packet, const struct passed_fds *fds, struct error *err)
    MUST_CHECK;
int socket_receive_packet(int fd, struct buffer *packet, struct passed_fds *fds, int64_t deadline,
                          struct error *err) MUST_CHECK;
/* Takes the descriptor. */
void passed_fds_add(struct passed_fds *fds, int fd);
void passed_fds_done(struct passed_fds *fds);
