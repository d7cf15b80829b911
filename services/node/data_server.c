#include "services/node/data_server.h"

#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "bus/listen.h"
#include "common/security/data_path.h"
#include "common/security/ticket.h"
#include "lib/service/settings.h"
#include "schemas/codec/frame.h"
#include "services/node/host/lease.h"
#include "services/node/host/node.h"
#include "services/node/sandbox/actor.h"
#include "services/node/vm/agent.h"

#define TICKET_TIMEOUT SECONDS(10)
#define AGENT_TIMEOUT SECONDS(30)
#define DELIVERY_POLL_MS 20
#define MAX_CONNECTIONS_PER_VM 1024

static int listener = -1;

static int authorize_and_connect(struct stream *api, struct vm_user *user, struct stream **agent,
                                 struct error *err)
{
    AUTO_RECORD const struct ticket *ticket = NULL;

    api->deadline = deadline_in(TICKET_TIMEOUT);
    TRY(data_path_accept(api, err));
    TRY(frame_expect(api, TYPE(ticket), &ticket, err));
    if (!ticket_is_valid(ticket->signature, ticket_signature(ticket), ticket->expires_us))
        return fail(err, EKEYREJECTED,
                    "the node refused the ticket: compare its ticket key and clock with the API's");

    const struct sandbox *sandbox = sandbox_find(ticket->sandbox_id);
    if (!sandbox || sandbox->phase != PHASE_RUNNING ||
        sandbox->spec->generation != ticket->generation)
        return fail(err, ESTALE, "the sandbox is not running on this node");
    TRY(lease_check(err));
    if (sandbox->vm->user_count >= MAX_CONNECTIONS_PER_VM)
        return fail(err, EUSERS, "the sandbox has %d connections already", MAX_CONNECTIONS_PER_VM);
    vm_add_user(sandbox->vm, user);
    /*
     * Whatever a client makes the guest fsync must survive a power cut, so the VM's record must
     * too.
     */
    while (!user->vm->record_is_durable)
        if (condition_wait(&user->vm->record_flushed, NO_DEADLINE) < 0)
            return fail(err, ESTALE, "the sandbox is not running on this node");
    return agent_connect(user->vm, deadline_in(AGENT_TIMEOUT), agent, err);
}

/*
 * Waits until the guest has received everything, because closing this socket discards unsent data.
 */
static void await_delivery(const struct stream *agent)
{
    int64_t deadline = deadline_in(AGENT_TIMEOUT);

    for (int unsent; ioctl(agent->fd, SIOCOUTQ, &unsent) == 0 && unsent > 0 && now_ms() < deadline;)
        if (fiber_sleep(DELIVERY_POLL_MS) < 0)
            return;
}

static void serve(int connection, void *context UNUSED)
{
    AUTO(vm_remove_user) struct vm_user user = {0};
    AUTO_STREAM struct stream *api = stream_new(connection);
    AUTO_STREAM struct stream *agent = NULL;
    struct error err;
    bool connected = authorize_and_connect(api, &user, &agent, &err) == 0;
    struct message reply = connected ? MESSAGE(done) : MESSAGE(failure, err.code, err.message);

    api->deadline = NO_DEADLINE;
    if (frame_send(api, reply, &err) < 0 || !connected)
        return;
    agent->deadline = NO_DEADLINE;
    stream_relay(api, agent);
    await_delivery(agent);
}

static void accept_connections(void *argument UNUSED)
{
    socket_serve(listener, serve, NULL);
}

int data_server_start(struct error *err)
{
    TRY(bus_listen(SETTING_DATA_ADDRESS, &listener, err));
    node.data_address = data_path_address(listener);
    fiber_spawn(accept_connections, NULL);
    return 0;
}
