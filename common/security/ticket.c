#include "common/security/ticket.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/service/settings.h"
#include "lib/text.h"

#define HALF_KEY_LENGTH (sizeof(struct digest) - 1)

static struct digest derive(const char *purpose)
{
    return digest_sign(setting_required(SETTING_TICKET_KEY), purpose);
}

char *node_key_derive(const char *node_id)
{
    AUTO_FREE char *purpose = xasprintf("data path of %s", node_id);

    return xasprintf("%s%s", derive("tickets").text, derive(purpose).text);
}

static struct digest half_of_key(const char *node_id, size_t start)
{
    AUTO_FREE char *key = xstrdup(setting_given(SETTING_NODE_KEY)) ?: node_key_derive(node_id);
    struct digest half = {0};

    FORMAT(half.text, "%s", key + strnlen(key, start));
    return half;
}

struct digest node_key_for_tls(const char *node_id)
{
    return half_of_key(node_id, HALF_KEY_LENGTH);
}

static struct digest sign(const char *claim)
{
    return digest_sign(half_of_key("", 0).text, claim);
}

struct digest ticket_signature(const struct ticket *ticket)
{
    AUTO_FREE char *claim =
        xasprintf("ticket %s %ld %ld", ticket->sandbox_id, ticket->generation, ticket->expires_us);

    return sign(claim);
}

struct digest snapshot_ticket_signature(const struct snapshot_ticket *ticket)
{
    AUTO_FREE char *claim = xasprintf("snapshot ticket %s %s %ld", ticket->snapshot_id,
                                      ticket->other_id ?: "", ticket->expires_us);

    return sign(claim);
}

struct digest context_ticket_signature(const struct context_ticket *ticket)
{
    AUTO_FREE char *claim = xasprintf("context ticket %s %ld %ld", ticket->upload_id, ticket->parts,
                                      ticket->expires_us);

    return sign(claim);
}

bool ticket_is_valid(const char *signature, struct digest expected, int64_t expires_us)
{
    return secrets_match(signature, expected.text) && expires_us >= wall_us();
}
