/*
 * The gateway, through which all of a sandbox's outgoing traffic passes. It listens inside each
 * VM's network namespace, checks each connection and DNS query against the sandbox's policy, and
 * connects to the allowed destinations from the host.
 *
 * enforcer.c receives the policies. A connection starts in transport/tcp.c, and policy/decide.c
 * decides whether it is allowed.
 */
#include <malloc.h>
#include <sys/prctl.h>

#include "bus/bus.h"
#include "gateway/dns/resolver.h"
#include "gateway/enforcer.h"
#include "gateway/upstream/operator_proxy.h"
#include "gateway/upstream/verify.h"
#include "lib/log.h"
#include "lib/net/ca.h"
#include "lib/service/service.h"
#include "lib/service/settings.h"

static const struct bus_handler handlers[] = {
    {VM_CLAIMED, enforcer_handle_vm_event},
    {VM_RELEASED, enforcer_handle_vm_event},
    {NODE_REPORTED, enforcer_handle_node_report},
    {CREDENTIAL_SEALED, enforcer_handle_credential},
    {NETWORK_QUERIED, enforcer_handle_totals_query},
    {0},
};

static void start(void *argument UNUSED)
{
    struct error err;

    /*
     * The process holds secrets and parses hostile input, so forbid core dumps, tracing and gaining
     * privileges.
     */
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    /* Buffers come and go with each read. By default their pages would go back to the kernel. */
    mallopt(M_TRIM_THRESHOLD, MIB(4));
    mallopt(M_MMAP_THRESHOLD, MIB(1));
    if (ca_init(setting_required(SETTING_GATEWAY_KEY), "Berth gateway", NULL, &err) < 0 ||
        verify_init(&err) < 0 || operator_proxy_init(&err) < 0 || resolver_init(&err) < 0)
        die("%s", err.message);
    bus_open(setting_text(SETTING_NODE_ID));
    bus_handle(handlers);
    enforcer_announce_start();
    enforcer_run_lease_checks();
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_GATEWAY, "Enforces the network policy of each sandbox on a node.", start,
                 argc, argv);
}
