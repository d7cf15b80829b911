#include "services/scheduler/failure_detector.h"

#include "bus/bus.h"
#include "db/server.h"
#include "lib/service/settings.h"

/* A longer gap between two probes means that this scheduler was stalled. */
#define MAX_PROBE_GAP SECONDS(5)

/* The current period without a break. */
static struct {
    int64_t started_at, last_probe_at;
    int64_t restart_marker; /* changes when the bus reconnects or the database restarts */
} connected;

int64_t failure_detector_lease_ms(void)
{
    return setting_text(SETTING_LEASE) ? setting_milliseconds(SETTING_LEASE) : 0;
}

int64_t failure_detector_margin_ms(void)
{
    return failure_detector_lease_ms() / 2;
}

void failure_detector_reset(void)
{
    connected.last_probe_at = 0;
}

int failure_detector_probe(struct error *err)
{
    int64_t reconnections, database_start;

    if (bus_round_trip(&reconnections, err) < 0 || db_server_start_time(&database_start, err) < 0) {
        connected.last_probe_at = connected.restart_marker = 0;
        return failed(err);
    }

    /* Neither number ever falls, so the sum changes if either does. */
    int64_t marker = reconnections + database_start;
    if (marker != connected.restart_marker || now_ms() > connected.last_probe_at + MAX_PROBE_GAP)
        connected.started_at = now_ms();
    connected.last_probe_at = now_ms();
    connected.restart_marker = marker;
    return 0;
}

static bool has_been_connected_for(int lease_periods)
{
    bool is_connected = now_ms() <= connected.last_probe_at + MAX_PROBE_GAP;
    int64_t duration_ms = is_connected ? connected.last_probe_at - connected.started_at : 0;

    return duration_ms >=
           lease_periods * (failure_detector_lease_ms() + failure_detector_margin_ms());
}

bool failure_detector_may_declare_loss(void)
{
    return has_been_connected_for(1);
}

bool failure_detector_has_seen_all_losses(void)
{
    return has_been_connected_for(2);
}
