#include "guest/agent/system/network.h"

#include <arpa/inet.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <net/route.h>
#include <netinet/ether.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/alloc.h"
#include "lib/os/file.h"
#include "schemas/guest.h"

#define INTERFACE "eth0"
#define DUMP_SIZE KIB(32)
#define LIVE_STATES (~(1U << TCP_LISTEN | 1U << TCP_TIME_WAIT | 1U << TCP_CLOSE))

struct diag_request {
    struct nlmsghdr header;
    struct inet_diag_req_v2 body;
};

static struct sockaddr ipv4(in_addr_t address)
{
    struct sockaddr generic;

    memcpy(&generic, &(struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {address}},
           sizeof(generic));
    return generic;
}

int network_set_up(struct error *err)
{
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ifreq loopback_up = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    struct ifreq up = {.ifr_name = INTERFACE, .ifr_flags = IFF_UP};
    struct ifreq address = {.ifr_name = INTERFACE, .ifr_addr = ipv4(inet_addr(GUEST_ADDRESS))};
    struct ifreq mask = {.ifr_name = INTERFACE,
                         .ifr_netmask = ipv4(htonl(~0U << (32 - GUEST_PREFIX_LENGTH)))};
    struct rtentry route = {.rt_dst = ipv4(0),
                            .rt_genmask = ipv4(0),
                            .rt_gateway = ipv4(inet_addr(HOST_ADDRESS)),
                            .rt_flags = RTF_UP | RTF_GATEWAY};
    struct arpreq neighbor = {.arp_pa = route.rt_gateway,
                              .arp_ha.sa_family = ARPHRD_ETHER,
                              .arp_flags = ATF_COM | ATF_PERM,
                              .arp_dev = INTERFACE};

    memcpy(neighbor.arp_ha.sa_data, ether_aton(HOST_MAC), ETH_ALEN);
    TRY(file_write_control("/proc/sys/net/ipv6/conf/" INTERFACE "/disable_ipv6", "1", err));
    /* Let every user run ping. */
    TRY(file_write_control("/proc/sys/net/ipv4/ping_group_range", "0 2147483647", err));
    if (ioctl(fd, SIOCSIFFLAGS, &loopback_up) < 0 || ioctl(fd, SIOCSIFADDR, &address) < 0 ||
        ioctl(fd, SIOCSIFNETMASK, &mask) < 0 || ioctl(fd, SIOCSIFFLAGS, &up) < 0 ||
        ioctl(fd, SIOCADDRT, &route) < 0 || ioctl(fd, SIOCSARP, &neighbor) < 0)
        return fail_errno(err, "set up " INTERFACE);
    return 0;
}

static void send_diag_request(int diag, uint16_t type, uint16_t flags, struct inet_diag_req_v2 body)
{
    struct diag_request request = {{sizeof(request), type, NLM_F_REQUEST | flags}, body};

    request.body.sdiag_protocol = IPPROTO_TCP;
    send(diag, &request, sizeof(request), 0);
}

/* An IPv6 socket can leave the guest only by a mapped address, whose last word is the IPv4 one. */
static bool leaves_the_guest(const struct inet_diag_msg *connection)
{
    size_t word = connection->idiag_family == AF_INET ? 0 : 3;
    in_addr_t own = inet_addr(GUEST_ADDRESS), peer = connection->id.idiag_dst[word];

    return connection->id.idiag_src[word] == own && peer != own &&
           ntohl(peer) >> 24 != IN_LOOPBACKNET;
}

static int reset_family(uint8_t family, uint64_t kept_cookie, struct error *err)
{
    AUTO_CLOSE int lister = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    AUTO_CLOSE int destroyer = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    AUTO_FREE struct nlmsghdr *dump = xmalloc(DUMP_SIZE);

    send_diag_request(lister, SOCK_DIAG_BY_FAMILY, NLM_F_DUMP,
                      (struct inet_diag_req_v2){family, .idiag_states = LIVE_STATES});
    for (ssize_t left; (left = recv(lister, dump, DUMP_SIZE, MSG_DONTWAIT)) > 0;) {
        for (struct nlmsghdr *header = dump; NLMSG_OK(header, (size_t)left);
             header = NLMSG_NEXT(header, left)) {
            const struct inet_diag_msg *connection = NLMSG_DATA(header);

            if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
                return 0;
            if (leaves_the_guest(connection) &&
                memcmp(connection->id.idiag_cookie, &kept_cookie, sizeof(kept_cookie)) != 0)
                send_diag_request(destroyer, SOCK_DESTROY, 0,
                                  (struct inet_diag_req_v2){family, .id = connection->id});
        }
    }
    return fail_errno(err, "list connections");
}

int network_reset_connections(int kept, struct error *err)
{
    uint64_t cookie;

    if (getsockopt(kept, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){sizeof(cookie)}) < 0)
        return fail_errno(err, "identify a connection");
    TRY(reset_family(AF_INET, cookie, err));
    return reset_family(AF_INET6, cookie, err);
}
