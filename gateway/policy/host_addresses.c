#include "gateway/policy/host_addresses.h"

#include <ifaddrs.h>
#include <netinet/in.h>

#include "lib/clock.h"
#include "lib/service/settings.h"

#define FRESH_FOR SECONDS(1)

bool host_has_address(uint32_t address)
{
    static struct ifaddrs *interfaces;
    static int64_t stale_at;

    if (now_ms() >= stale_at) {
        freeifaddrs(TAKE(interfaces));
        if (getifaddrs(&interfaces) < 0)
            return true;
        stale_at = deadline_in(FRESH_FOR);
    }
    for (const struct ifaddrs *own = interfaces; own; own = own->ifa_next)
        if (own->ifa_addr && own->ifa_addr->sa_family == AF_INET &&
            ntohl(((const struct sockaddr_in *)own->ifa_addr)->sin_addr.s_addr) == address)
            return true;
    return false;
}

const struct cidr_list *host_opened_ranges(void)
{
    static struct cidr_list ranges;
    static bool parsed;

    parsed = parsed || cidr_parse_list(setting_text(SETTING_ALLOW_PRIVATE), &ranges);
    return &ranges;
}
