#include "services/node/monitor/lease_renewal.h"

#include <string.h>

#include "bus/bus.h"
#include "common/keeper_client.h"
#include "common/storage/store.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/host/lease.h"
#include "services/node/host/node.h"
#include "services/node/monitor/health.h"

#define RENEWAL_INTERVAL_MS 1000
#define FAULT_POLL_INTERVAL_MS 100
#define KEEPER_TIMEOUT SECONDS(10)

static struct {
    struct id host_id;
    int64_t asked_ms; /* when the newest request that has been granted was sent */
    bool draining;    /* the keeper wants to stop */
} renewal;

static int load_host_id(struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_HOST_ID, NULL, NULL);
    AUTO_FREE char *saved = file_read_line(path);
    const char *id = renewal.host_id.text;

    if (text_is_name(saved)) {
        renewal.host_id = id_copy(saved);
        return 0;
    }
    renewal.host_id = id_new("host_");
    return file_replace_durably(path, (struct bytes){id, strlen(id)}, 0600, err);
}

/*
 * A request also carries the node's health. During a fault it is polled often, to report recovery
 * at once.
 */
static void request_loop(void *argument UNUSED)
{
    const char *last_fault = NULL;
    int64_t due_at = 0;

    for (;; fiber_sleep(last_fault ? FAULT_POLL_INTERVAL_MS : RENEWAL_INTERVAL_MS)) {
        const char *fault = node_health_fault();

        if (*lease_tenure() && fault && fault == last_fault && now_ms() < due_at)
            continue;
        bus_publish((struct publication){LEASE_WANTED, setting_text(SETTING_NODE_ID),
                                         .body = MESSAGE(lease_request, node.instance_id.text,
                                                         renewal.host_id.text, boot_ms(),
                                                         renewal.draining, fault)});
        last_fault = fault;
        due_at = deadline_in(RENEWAL_INTERVAL_MS);
    }
}

/* A lease is timed from the request, so a late or repeated grant cannot make it longer. */
static int handle_grant(struct bus_event *event, struct error *err)
{
    const struct lease_grant *grant = event->body;
    int64_t end_ms = grant->length_ms ? grant->asked_ms + grant->length_ms : NO_DEADLINE;
    AUTO_RECORD const struct keeper_status *keeper = NULL;

    if (!text_equal(grant->incarnation, node.instance_id.text) ||
        grant->asked_ms <= renewal.asked_ms)
        return 0;
    renewal.asked_ms = grant->asked_ms;
    if (!grant->tenure)
        die("another host is the node %s, or was until a moment ago; each needs a name of its own",
            setting_text(SETTING_NODE_ID));
    if (*lease_tenure() && !text_equal(lease_tenure(), grant->tenure))
        die("the scheduler has declared this node lost, and its sandboxes have moved on");
    lease_set_tenure(grant->tenure);

    /*
     * If the keeper is unreachable, it has exited and no VMM needs the grant. If it is only slow,
     * it still enforces the old expiry, so the lease is not extended here either.
     */
    int result = keeper_request(
        (struct keeper_call){KEEPER_NODE_SOCKET,
                             MESSAGE(keeper_lease, grant->tenure, end_ms, grant->vacated),
                             TYPE(keeper_status), &keeper, .deadline = deadline_in(KEEPER_TIMEOUT)},
        err);
    node_health_set_keeper_answered(result == 0);
    if (result == 0)
        renewal.draining = keeper->leaving;
    else if (result != -ENOLINK)
        return result;
    lease_set_end(end_ms);
    return 0;
}

int lease_renewal_start(bool draining, struct error *err)
{
    static const struct bus_handler handlers[] = {{LEASE_GRANTED, handle_grant}, {0}};

    renewal.draining = draining;
    TRY(load_host_id(err));
    bus_handle(handlers);
    fiber_spawn(request_loop, NULL);
    return lease_await(err);
}
