/* berth-api serves the HTTP API. routes.c lists each route with the function that handles it. */
#include "bus/bus.h"
#include "db/migrate.h"
#include "lib/log.h"
#include "lib/service/service.h"
#include "services/api/auth/auth.h"
#include "services/api/auth/revocation.h"
#include "services/api/guest/agent_connection.h"
#include "services/api/http/dispatcher.h"
#include "services/api/http/listener.h"
#include "services/api/network/credential_uses.h"

static const struct bus_handler handlers[] = {
    {CREDENTIAL_WANTED, credential_handle_wanted},
    {0},
};

static void start(void *argument UNUSED)
{
    struct error err;

    setting_required(SETTING_TICKET_KEY);
    setting_required(SETTING_CREDENTIAL_KEY);
    setting_required(SETTING_GATEWAY_KEY);
    setting_required(SETTING_BUILD_KEY);
    database_open();
    bus_open(ANY_SCOPE);
    bus_handle(handlers);
    fair_share_start();
    fiber_spawn(revocation_watch, NULL);
    http_serve(router_dispatch);
    if (auth_install_operator_key(&err) < 0 || listener_start(&err) < 0)
        die("%s", err.message);
    agent_connections_expire_loop();
}

int main(int argc, char **argv)
{
    service_main(PROGRAM_API, "Serves Berth's HTTP API.", start, argc, argv);
}
