#include "gateway/policy/host_addresses.h"

#include <ifaddrs.h>
#include <netinet/in.h>

#include "gateway/policy/decide.h"
#include "lib/clock.h"
#include "lib/service/settings.h"

#define CACHE_LIFETIME SECONDS(1)

bool host_has_address(uint32_t address)
{
    static struct ifaddrs *interfaces;
    static int64_t expires_at;

    if (now_ms() >= expires_at) {
        freeifaddrs(TAKE(interfaces));
        if (getifaddrs(&interfaces) < 0)
            return true;
        expires_at = deadline_in(CACHE_LIFETIME);
    }
    for (const struct ifaddrs *entry = interfaces; entry; entry = entry->ifa_next)
        if (entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET &&
            ntohl(((const struct sockaddr_in *)entry->ifa_addr)->sin_addr.s_addr) == address)
            return true;
    return false;
}

const struct cidr_list *host_allowed_private_ranges(void)
{
    static struct cidr_list ranges;
    static bool parsed;

    if (!parsed)
        parsed = cidr_parse_list(setting_text(SETTING_ALLOW_PRIVATE), &ranges);
    return &ranges;
}

const char *host_find_platform_block(uint32_t address)
{
    struct flow_facts facts = {.address = address, .is_host_address = host_has_address(address)};

    return find_platform_block(host_allowed_private_ranges(), &facts);
}
