#include "schemas/ticket.h"

#include "lib/alloc.h"
#include "lib/settings.h"

struct digest ticket_signature(const struct ticket *ticket)
{
    AUTO_FREE char *claim =
        xasprintf("ticket %s %ld %ld", ticket->sandbox_id, ticket->generation, ticket->expires_us);

    return digest_sign(setting_required(SETTING_TICKET_KEY), claim);
}

struct digest snapshot_ticket_signature(const struct snapshot_ticket *ticket)
{
    AUTO_FREE char *claim = xasprintf("snapshot ticket %s %s %ld", ticket->snapshot_id,
                                      ticket->other_id ?: "", ticket->expires_us);

    return digest_sign(setting_required(SETTING_TICKET_KEY), claim);
}
