#include "gateway/flow/packet.h"

#include <arpa/inet.h>
#include <linux/icmp.h>
#include <linux/ip.h>
#include <linux/udp.h>
#include <string.h>
#include <sys/param.h>

#include "schemas/guest.h"

/* The largest payload that fits an MTU of 1500 and is a multiple of FRAGMENT_UNIT. */
#define FRAGMENT_SIZE 1480
#define FRAGMENT_UNIT 8
#define MORE_FRAGMENTS 0x2000

static struct iphdr make_ip_header(uint8_t protocol, in_addr_t from, in_addr_t to)
{
    return (struct iphdr){.version = IPVERSION,
                          .ihl = sizeof(struct iphdr) / sizeof(uint32_t),
                          .ttl = IPDEFTTL,
                          .protocol = protocol,
                          .saddr = from,
                          .daddr = to};
}

/* The kernel fills in each header's length and checksum, but leaves fragments to the sender. */
static void send_packet(const struct flow *flow, uint8_t protocol, struct bytes payload)
{
    struct sockaddr_in guest = {AF_INET, .sin_addr = {inet_addr(GUEST_ADDRESS)}};
    struct iphdr header = make_ip_header(protocol, htonl(flow->destination), guest.sin_addr.s_addr);

    header.id = 1 + arc4random_uniform(UINT16_MAX);
    for (size_t offset = 0; offset < payload.length; offset += FRAGMENT_SIZE) {
        size_t remaining = payload.length - offset;
        struct iovec parts[] = {{&header, sizeof(header)},
                                {(char *)payload.data + offset, MIN(remaining, FRAGMENT_SIZE)}};
        struct msghdr message = {.msg_name = &guest,
                                 .msg_namelen = sizeof(guest),
                                 .msg_iov = parts,
                                 .msg_iovlen = COUNT(parts)};

        header.frag_off =
            htons(offset / FRAGMENT_UNIT | (remaining > FRAGMENT_SIZE ? MORE_FRAGMENTS : 0));
        sendmsg(flow->sandbox->sockets.fds[GUEST_SOCKET_RAW], &message, 0);
    }
}

void packet_send_udp(const struct flow *flow, struct bytes payload)
{
    struct udphdr header = {.source = htons(flow->port),
                            .dest = htons(flow->guest_port),
                            .len = htons(sizeof(header) + payload.length)};
    AUTO_BUFFER struct buffer datagram = {0};

    buffer_append(&datagram, &header, sizeof(header));
    buffer_append(&datagram, payload.data, payload.length);
    send_packet(flow, IPPROTO_UDP, buffer_bytes(&datagram));
}

static uint16_t internet_checksum(const void *data, size_t length)
{
    uint32_t sum = 0;
    uint16_t word;

    for (size_t offset = 0; offset < length; offset += sizeof(word)) {
        memcpy(&word, (const char *)data + offset, sizeof(word));
        sum += word;
        sum = (sum & UINT16_MAX) + (sum >> 16);
    }
    return ~sum;
}

void packet_send_port_unreachable(const struct flow *flow)
{
    struct {
        struct icmphdr icmp;
        struct iphdr ip;
        struct udphdr udp;
    } packet = {
        {ICMP_DEST_UNREACH, ICMP_PORT_UNREACH},
        make_ip_header(IPPROTO_UDP, inet_addr(GUEST_ADDRESS), htonl(flow->destination)),
        {.source = htons(flow->guest_port), .dest = htons(flow->port)},
    };

    packet.icmp.checksum = internet_checksum(&packet, sizeof(packet));
    send_packet(flow, IPPROTO_ICMP, (struct bytes){&packet, sizeof(packet)});
}
