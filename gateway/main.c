/* The gateway: the only way out of a sandbox. */
#include <sys/prctl.h>

#include "bus/bus.h"
#include "gateway/dns/resolver.h"
#include "gateway/enforcer.h"
#include "gateway/flow/upstream.h"
#include "lib/log.h"
#include "lib/net/ca.h"
#include "lib/service/service.h"
#include "lib/service/settings.h"

static const struct bus_handler handlers[] = {
    {VM_CLAIMED, enforce_deliver},          {VM_RELEASED, enforce_deliver},
    {NODE_REPORTED, enforce_reconcile},     {CREDENTIAL_SEALED, enforce_hear_credential},
    {NETWORK_QUERIED, enforce_tell_totals}, {0},
};

static void start(void *argument UNUSED)
{
    struct error err;

    /* Its memory holds secrets, and what guests send must not lead it to a set-uid program. */
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (ca_init(setting_required(SETTING_GATEWAY_KEY), "Berth gateway", NULL, &err) < 0 ||
        origins_set_up(&err) < 0 || resolver_set_up(&err) < 0)
        die("%s", err.message);
    bus_open(setting_text(SETTING_NODE_ID));
    bus_handle(handlers);
    enforce_announce();
    enforce_lapses_for_ever();
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_GATEWAY, "Enforces the network policy of each sandbox on a node.", start,
                 argc, argv);
}
