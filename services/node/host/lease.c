#include "services/node/host/lease.h"

#include <string.h>
#include <sys/param.h>

#include "bus/bus.h"
#include "common/keeper_client.h"
#include "common/storage/store.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/node/host/node.h"
#include "services/node/monitor/health.h"

#define RENEWAL_INTERVAL_MS 1000
#define FAULT_POLL_INTERVAL_MS 100
#define KEEPER_TIMEOUT SECONDS(10)

static struct {
    struct id host_id, tenure;
    int64_t asked_ms, end_ms;
    bool leaving;
    struct condition renewed;
} lease;

static int load_host_id(struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_HOST_ID, NULL, NULL);
    AUTO_FREE char *saved = file_read_line(path);

    lease.host_id = text_is_name(saved) ? id_copy(saved) : id_new("host_");
    return text_is_name(saved)
               ? 0
               : file_replace_durably(
                     path, (struct bytes){lease.host_id.text, strlen(lease.host_id.text)}, 0600,
                     err);
}

/* The request also carries the node's health, so a change in that is told at once. */
static void request_loop(void *argument UNUSED)
{
    const char *last_fault = NULL;
    int64_t due_at = 0;

    for (;; fiber_sleep(last_fault ? FAULT_POLL_INTERVAL_MS : RENEWAL_INTERVAL_MS)) {
        const char *fault = node_health_fault();

        if (*lease.tenure.text && fault && fault == last_fault && now_ms() < due_at)
            continue;
        bus_publish((struct publication){LEASE_WANTED, setting_text(SETTING_NODE_ID),
                                         .body = MESSAGE(lease_request, node.instance_id.text,
                                                         lease.host_id.text, boot_ms(),
                                                         lease.leaving, fault)});
        last_fault = fault;
        due_at = deadline_in(RENEWAL_INTERVAL_MS);
    }
}

/* It counts from the asking, so a grant that comes late or twice gives no more than the first. */
static int handle_grant(struct bus_event *event, struct error *err)
{
    const struct lease_grant *grant = event->body;
    int64_t end_ms = grant->length_ms ? grant->asked_ms + grant->length_ms : NO_DEADLINE;
    AUTO_RECORD const struct keeper_status *keeper = NULL;

    if (!text_equal(grant->incarnation, node.instance_id.text) || grant->asked_ms <= lease.asked_ms)
        return 0;
    lease.asked_ms = grant->asked_ms;
    if (!grant->tenure)
        die("another host is the node %s, or was until a moment ago; each needs a name of its own",
            setting_text(SETTING_NODE_ID));
    if (*lease.tenure.text && !text_equal(lease.tenure.text, grant->tenure))
        die("this node was given up for lost, and its sandboxes have gone on without it");
    lease.tenure = id_copy(grant->tenure);

    /* A keeper that is out of reach has ended, and its VMMs with it. One that is slow has not. */
    int result = keeper_request(
        (struct keeper_call){KEEPER_NODE_SOCKET,
                             MESSAGE(keeper_lease, grant->tenure, end_ms, grant->vacated),
                             TYPE(keeper_status), &keeper, .deadline = deadline_in(KEEPER_TIMEOUT)},
        err);
    node_health_set_keeper_answered(result == 0);
    if (result == 0)
        lease.leaving = keeper->leaving;
    else if (result != -ENOLINK)
        return result;
    lease.end_ms = lease.end_ms == NO_DEADLINE ? end_ms : MAX(lease.end_ms, end_ms);
    condition_broadcast(&lease.renewed);
    return 0;
}

int lease_acquire(bool leaving, struct error *err)
{
    static const struct bus_handler handlers[] = {{LEASE_GRANTED, handle_grant}, {0}};

    lease.leaving = leaving;
    TRY(load_host_id(err));
    bus_handle(handlers);
    fiber_spawn(request_loop, NULL);
    return lease_await(err);
}

const char *lease_tenure(void)
{
    return lease.tenure.text;
}

int64_t lease_end(void)
{
    return lease.end_ms;
}

int lease_check(struct error *err)
{
    return boot_ms() < lease.end_ms
               ? 0
               : fail(err, ENOLINK, "node %s has no lease from a scheduler, so its VMs are paused",
                      setting_text(SETTING_NODE_ID));
}

int lease_await(struct error *err)
{
    while (lease_check(err) < 0)
        if (condition_wait(&lease.renewed, NO_DEADLINE) < 0)
            return fail(err, ECANCELED, "the VM is no longer wanted");
    return 0;
}
