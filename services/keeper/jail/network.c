#include "services/keeper/jail/network.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <netlink/route/addr.h>
#include <netlink/route/link.h>
#include <netlink/route/neighbour.h>
#include <netlink/route/route.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/net/socket.h"
#include "lib/os/file.h"
#include "schemas/guest.h"

#define LOOPBACK_INDEX 1

/*
 * The netlink helpers below run only in a child that is about to exec, so they free nothing. They
 * return zero or a negative libnl error.
 */
static struct nl_addr *parse_address(const char *text, int family)
{
    struct nl_addr *address = NULL;

    nl_addr_parse(text, family, &address);
    return check_allocation(address);
}

static int bring_up(struct nl_sock *netlink, int index, const char *mac)
{
    struct rtnl_link *link = check_allocation(rtnl_link_alloc()),
                     *change = check_allocation(rtnl_link_alloc());

    rtnl_link_set_ifindex(link, index);
    rtnl_link_set_flags(change, IFF_UP);
    if (mac)
        rtnl_link_set_addr(change, parse_address(mac, AF_LLC));
    return rtnl_link_change(netlink, link, change, 0);
}

static int add_address(struct nl_sock *netlink, int tap)
{
    struct rtnl_addr *address = check_allocation(rtnl_addr_alloc());

    rtnl_addr_set_ifindex(address, tap);
    rtnl_addr_set_local(address, parse_address(HOST_ADDRESS, AF_INET));
    return rtnl_addr_add(netlink, address, 0);
}

static int add_guest_as_neighbour(struct nl_sock *netlink, int tap)
{
    struct rtnl_neigh *neighbour = check_allocation(rtnl_neigh_alloc());

    rtnl_neigh_set_ifindex(neighbour, tap);
    rtnl_neigh_set_dst(neighbour, parse_address(GUEST_ADDRESS, AF_INET));
    rtnl_neigh_set_lladdr(neighbour, parse_address(GUEST_MAC, AF_LLC));
    rtnl_neigh_set_state(neighbour, NUD_PERMANENT);
    return rtnl_neigh_add(netlink, neighbour, NLM_F_CREATE);
}

/* Adds a route to the local table, which is consulted first. */
static int add_route(struct nl_sock *netlink, const char *destination, uint8_t type, int index)
{
    struct rtnl_route *route = check_allocation(rtnl_route_alloc());
    struct rtnl_nexthop *hop = check_allocation(rtnl_route_nh_alloc());

    rtnl_route_nh_set_ifindex(hop, index);
    rtnl_route_add_nexthop(route, hop);
    rtnl_route_set_table(route, RT_TABLE_LOCAL);
    rtnl_route_set_type(route, type);
    rtnl_route_set_scope(route, type == RTN_LOCAL ? RT_SCOPE_HOST : RT_SCOPE_LINK);
    rtnl_route_set_dst(route, parse_address(destination, AF_INET));
    return rtnl_route_add(netlink, route, 0);
}

static int send_configuration(struct nl_sock *netlink, int tap)
{
    TRY(nl_connect(netlink, NETLINK_ROUTE));
    TRY(bring_up(netlink, LOOPBACK_INDEX, NULL));
    TRY(bring_up(netlink, tap, HOST_MAC));
    TRY(add_address(netlink, tap));
    TRY(add_guest_as_neighbour(netlink, tap));
    TRY(add_route(netlink, GUEST_ADDRESS "/32", RTN_UNICAST, tap));
    return add_route(netlink, "0.0.0.0/0", RTN_LOCAL, LOOPBACK_INDEX);
}

static int configure_interfaces(int tap, struct error *err)
{
    struct nl_sock *netlink = check_allocation(nl_socket_alloc());
    int result = send_configuration(netlink, tap);

    nl_socket_free(netlink);
    return result < 0 ? fail(err, EIO, "set up the VM's network: %s", nl_geterror(result)) : 0;
}

int network_create(int *tap_fd, struct error *err)
{
    struct ifreq request = {.ifr_name = TAP_NAME, .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR};

    if (unshare(CLONE_NEWNET) < 0)
        return fail_errno(err, "make a network namespace");
    if (file_exists("/proc/sys/net/ipv6"))
        TRY(file_write_control("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1", err));
    /* If an ICMP refusal were dropped by rate limiting, the guest would wait for a timeout. */
    TRY(file_write_control("/proc/sys/net/ipv4/icmp_ratemask", "0", err));
    /* Every address is local, so replying to pings would make every host seem reachable. */
    TRY(file_write_control("/proc/sys/net/ipv4/icmp_echo_ignore_all", "1", err));

    AUTO_CLOSE int tap = open("/dev/net/tun", O_RDWR | O_CLOEXEC);
    if (tap < 0 || ioctl(tap, TUNSETIFF, &request) < 0)
        return fail_errno(err, "make a tap with /dev/net/tun");
    TRY(configure_interfaces((int)if_nametoindex(TAP_NAME), err));
    *tap_fd = take_fd(&tap);
    return 0;
}

int network_persist_tap(int tap, uid_t user, struct error *err)
{
    if (ioctl(tap, TUNSETOWNER, (unsigned long)user) < 0 || ioctl(tap, TUNSETPERSIST, 1UL) < 0)
        return fail_errno(err, "make the tap persistent");
    return 0;
}

int network_socket(int namespace, int type, int protocol, int *fd, struct error *err)
{
    static int host_namespace = -1;

    if (host_namespace < 0)
        host_namespace = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (host_namespace < 0 || setns(namespace, CLONE_NEWNET) < 0)
        return fail_errno(err, "enter the VM's network");

    *fd = socket(AF_INET, type | SOCKET_FLAGS, protocol);

    int result = *fd < 0 ? fail_errno(err, "socket") : 0;
    if (setns(host_namespace, CLONE_NEWNET) < 0)
        die("cannot leave a VM's network: %m");
    return result;
}
