#include "lib/net/socket.h"

#include <assert.h>
#include <event2/util.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/un.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/text.h"

#define MAX_PACKET_LENGTH KIB(128)
#define ACCEPT_RETRY_INTERVAL_MS 50

union fd_control {
    struct cmsghdr header;
    char space[CMSG_SPACE(MAX_PASSED_FDS * sizeof(int))];
};

struct accepted {
    void (*serve)(int connection, void *context);
    void *context;
    int connection;
};

static void enable(int fd, int level, int option)
{
    setsockopt(fd, level, option, &(int){1}, sizeof(int));
}

/* The port is at the same offset in sockaddr_in and sockaddr_in6. */
static in_port_t *port_of(struct sockaddr_storage *storage)
{
    return &((struct sockaddr_in *)storage)->sin_port;
}

int address_parse(struct address *address, const char *text, int default_port, struct error *err)
{
    int length = sizeof(address->storage);

    *address = (struct address){0};
    if (evutil_parse_sockaddr_port(text, (struct sockaddr *)&address->storage, &length) < 0)
        return fail(err, EINVAL, "'%s' is not an IP address with an optional port", text);
    address->length = length;
    if (*port_of(&address->storage) == 0)
        *port_of(&address->storage) = htons(default_port);
    return 0;
}

bool address_is_loopback(const struct address *address)
{
    const struct sockaddr_in6 *ipv6 = (const void *)&address->storage;
    const struct sockaddr_in *ipv4 = (const void *)&address->storage;

    return address->storage.ss_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&ipv6->sin6_addr)
               : ntohl(ipv4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

int socket_listen(const struct address *address, int *listener, struct error *err)
{
    AUTO_CLOSE int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCKET_FLAGS, 0);

    if (fd < 0)
        return fail_errno(err, "socket");
    enable(fd, SOL_SOCKET, SO_REUSEADDR);
    enable(fd, IPPROTO_TCP, TCP_NODELAY);
    if (bind(fd, (const struct sockaddr *)&address->storage, address->length) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "listen");
    *listener = take_fd(&fd);
    return 0;
}

int socket_port(int fd)
{
    struct sockaddr_in6 bound = {0};

    getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof(bound)});
    return ntohs(bound.sin6_port);
}

char *socket_local_address(int fd)
{
    struct address bound = {.length = sizeof(bound.storage)};
    char host[NI_MAXHOST] = "";

    getsockname(fd, (struct sockaddr *)&bound.storage, &bound.length);
    getnameinfo((struct sockaddr *)&bound.storage, bound.length, host, sizeof(host), NULL, 0,
                NI_NUMERICHOST);
    return xasprintf(bound.storage.ss_family == AF_INET6 ? "[%s]:%d" : "%s:%d", host,
                     socket_port(fd));
}

int socket_connect(int fd, const struct address *address, int64_t deadline, struct error *err)
{
    int socket_error = 0;

    enable(fd, IPPROTO_TCP, TCP_NODELAY);
    if (connect(fd, (const struct sockaddr *)&address->storage, address->length) < 0 &&
        errno != EINPROGRESS)
        return fail_errno(err, "connect");

    int waited = fiber_wait_fd(fd, POLLOUT, deadline);
    if (waited < 0)
        return fail_result(err, waited, "connect");
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &socket_error, &(socklen_t){sizeof(socket_error)});
    return socket_error ? fail_result(err, -socket_error, "connect") : 0;
}

int socket_dial(const struct address *address, int64_t deadline, int *connection, struct error *err)
{
    AUTO_CLOSE int fd = socket(address->storage.ss_family, SOCK_STREAM | SOCKET_FLAGS, 0);

    if (fd < 0)
        return fail_errno(err, "socket");
    TRY(socket_connect(fd, address, deadline, err));
    *connection = take_fd(&fd);
    return 0;
}

bool socket_is_idle(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 0) == 0;
}

void socket_enable_keepalive(int fd, int interval_s, int count)
{
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &interval_s, sizeof(interval_s));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &interval_s, sizeof(interval_s));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &count, sizeof(count));
    enable(fd, SOL_SOCKET, SO_KEEPALIVE);
}

bool socket_is_dead(int fd)
{
    return poll(&(struct pollfd){.fd = fd}, 1, 0) > 0;
}

int socket_accept(int listener, int *connection)
{
    for (;;) {
        TRY(fiber_wait_fd(listener, POLLIN, NO_DEADLINE));

        int fd = accept4(listener, NULL, NULL, SOCKET_FLAGS);
        if (fd >= 0) {
            *connection = fd;
            return 0;
        }
        if (errno != EAGAIN && errno != ECONNABORTED)
            TRY(fiber_sleep(ACCEPT_RETRY_INTERVAL_MS));
    }
}

static void serve_accepted(void *argument)
{
    AUTO_FREE struct accepted *accepted = argument;

    accepted->serve(accepted->connection, accepted->context);
}

void socket_serve(int listener, void (*serve)(int connection, void *context), void *context)
{
    for (int connection; socket_accept(listener, &connection) == 0;) {
        struct accepted *accepted = NEW(struct accepted);

        *accepted = (struct accepted){serve, context, connection};
        fiber_spawn(serve_accepted, accepted);
    }
}

int socket_listen_unix(const char *path, int type, int *listener, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path))
        return fail(err, ENAMETOOLONG, "%s is too long a path for a socket", path);
    FORMAT(address.sun_path, "%s", path);
    unlink(path);

    AUTO_CLOSE int fd = socket(AF_UNIX, type | SOCKET_FLAGS, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return fail_errno(err, "listen on %s", path);
    *listener = take_fd(&fd);
    return 0;
}

int socket_dial_unix(const char *path, int type, int *connection, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int file = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    AUTO_CLOSE int fd = file < 0 ? -1 : socket(AF_UNIX, type | SOCKET_FLAGS, 0);

    if (fd < 0)
        return fail_errno(err, "connect to %s", path);
    FORMAT(address.sun_path, "/proc/self/fd/%d", file);
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return fail_errno(err, "connect to %s", path);
    *connection = take_fd(&fd);
    return 0;
}

int socket_send_packet(int fd, struct bytes packet, const struct passed_fds *fds, struct error *err)
{
    struct iovec part = {(void *)packet.data, packet.length};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1};
    union fd_control control = {0};

    if (fds && fds->count) {
        size_t size = fds->count * sizeof(int);

        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(control.space + CMSG_LEN(0), fds->fds, size);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
    }
    return sendmsg(fd, &message, MSG_NOSIGNAL) < 0 ? fail_errno(err, "send") : 0;
}

int socket_receive_packet(int fd, struct buffer *packet, struct passed_fds *fds, int64_t deadline,
                          struct error *err)
{
    int waited = fiber_wait_fd(fd, POLLIN, deadline);

    if (waited < 0)
        return fail_result(err, waited, "receive");

    struct iovec part = {buffer_reserve(packet, MAX_PACKET_LENGTH), MAX_PACKET_LENGTH};
    union fd_control control = {0};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = fds ? sizeof(control) : 0};
    ssize_t length = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    if (length < 0)
        return fail_errno(err, "receive");
    if (fds && CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS) {
        fds->count = (control.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->fds, control.space + CMSG_LEN(0), fds->count * sizeof(int));
    }
    if (length == 0)
        return fail(err, ECONNRESET, "the connection closed");
    if (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC))
        return fail(err, EMSGSIZE, "a message was cut short");
    buffer_commit(packet, length);
    return 0;
}

void passed_fds_add(struct passed_fds *fds, int fd)
{
    assert(fds->count < MAX_PASSED_FDS);
    fds->fds[fds->count++] = fd;
}

void passed_fds_done(struct passed_fds *fds)
{
    while (fds->count > 0)
        release_fd(&fds->fds[--fds->count]);
}
