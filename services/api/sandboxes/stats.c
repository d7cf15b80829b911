#include "services/api/sandboxes/stats.h"

#include <string.h>

#include "common/procfs.h"
#include "db/sandbox_views.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/list.h"
#include "services/api/guest/agent_connection.h"
#include "services/api/guest/transfer.h"
#include "services/api/http/sse.h"
#include "services/api/network/egress.h"

#define STREAM_INTERVAL_MS 1000
#define MAX_FILE_LENGTH KIB(16)

/* The files that are read from the guest. */
enum { STAT, MEMINFO, LOADAVG, PID_MAX, NET_DEV, FILE_COUNT };
/* Columns of /proc/net/dev. */
enum { RECEIVED_BYTES = 0, SENT_BYTES = 8 };

static const char *const paths[FILE_COUNT] = {
    "/proc/stat", "/proc/meminfo", "/proc/loadavg", "/proc/sys/kernel/pid_max", "/proc/net/dev",
};

static int read_file(struct agent_connection *connection, const char *path, struct list *texts,
                     struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};

    TRY(transfer_read(connection,
                      &(struct file_read){&(struct place){path, "0"}, .length = MAX_FILE_LENGTH},
                      &text, err));
    list_add(texts, buffer_take_text(&text));
    return 0;
}

static void set_number(json_t *stats, const char *name, int64_t number)
{
    json_object_set_new(stats, name, json_integer(number));
}

static void add_guest_stats(json_t *stats, const char *const *file)
{
    int64_t total_kib = procfs_number(file[MEMINFO], "MemTotal:", 0);

    set_number(stats, "cpu_usage_usec", procfs_cpu_us(file[STAT]));
    set_number(stats, "memory_current",
               (total_kib - procfs_number(file[MEMINFO], "MemAvailable:", 0)) * 1024);
    set_number(stats, "pids_current", procfs_number(file[LOADAVG], "/", 0));
    set_number(stats, "pids_max", procfs_number(file[PID_MAX], "", 0));
    set_number(stats, "network_rx_bytes", procfs_number(file[NET_DEV], "eth0:", RECEIVED_BYTES));
    set_number(stats, "network_tx_bytes", procfs_number(file[NET_DEV], "eth0:", SENT_BYTES));
}

static int measure(struct request *request, json_t **stats, struct error *err)
{
    AUTO_TARGET struct target target = {USE_MONITOR};
    AUTO_AGENT_CONNECTION struct agent_connection connection = {0};
    AUTO_OWNING_LIST struct list texts = {0};

    TRY(target_find(request, request_parameter(request, "sandbox_id"), &target, err));
    TRY(agent_connection_open(&connection, request, &target, err));
    for (size_t i = 0; i < FILE_COUNT; i++)
        TRY(read_file(&connection, paths[i], &texts, err));
    *stats = NULL;
    TRY(db_sandbox_view_limits(target.sandbox_id.text, stats, err));
    if (!*stats)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", target.sandbox_id.text);
    add_guest_stats(*stats, list_array(&texts));
    egress_add_totals(target.node_id.text, target.sandbox_id.text, *stats);
    return 0;
}

int stats_get(struct request *request, struct error *err)
{
    json_t *stats = NULL;

    TRY(measure(request, &stats, err));
    return reply_json(request, 200, stats);
}

int stats_stream(struct request *request, struct error *err)
{
    json_t *stats = NULL;

    TRY(measure(request, &stats, err));
    sse_begin(request, 200);
    do {
        TRY(sse_send(request, "metrics", NO_EVENT_ID, stats, err));
        if (fiber_sleep(STREAM_INTERVAL_MS) < 0)
            return fail(err, ECANCELED, "the client has gone");
    } while (measure(request, &stats, err) == 0);
    http_end(request->http);
    return 0;
}
