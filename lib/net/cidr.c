#include "lib/net/cidr.h"

#include <arpa/inet.h>
#include <string.h>

#include "lib/alloc.h"
#include "lib/text.h"

bool ipv4_parse(const char *text, uint32_t *address)
{
    struct in_addr parsed;

    if (inet_pton(AF_INET, text, &parsed) != 1)
        return false;
    *address = ntohl(parsed.s_addr);
    return true;
}

struct ipv4_text ipv4_format(uint32_t address)
{
    struct ipv4_text formatted;

    inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, formatted.text, sizeof(formatted.text));
    return formatted;
}

bool cidr_parse(const char *text, struct cidr *cidr)
{
    AUTO_FREE char *address = xstrndup(text, strcspn(text, "/"));
    const char *suffix = text_after(text + strlen(address), "/");
    int64_t length = 32;

    if (suffix && !text_to_integer(suffix, 0, 32, &length))
        return false;
    cidr->length = (int)length;
    return ipv4_parse(address, &cidr->address);
}

bool cidr_parse_list(const char *text, struct cidr_list *list)
{
    AUTO_FREE char *copy = xstrdup(text);

    list->count = 0;
    for (char *rest = copy, *item; (item = strsep(&rest, ", "));)
        if (*item &&
            (list->count == MAX_LISTED_CIDRS || !cidr_parse(item, &list->items[list->count++])))
            return false;
    return true;
}

bool cidr_contains(struct cidr cidr, uint32_t address)
{
    return cidr.length == 0 || (cidr.address ^ address) >> (32 - cidr.length) == 0;
}
