#include "services/api/e2b/routes.h"
#include "services/api/e2b/filesystem.h"
#include "services/api/e2b/lifecycle.h"
#include "services/api/e2b/logs.h"
#include "services/api/e2b/metrics.h"
#include "services/api/e2b/network.h"
#include "services/api/e2b/process.h"
#include "services/api/e2b/secrets.h"
#include "services/api/e2b/snapshots.h"
#include "services/api/e2b/transfer.h"
#include "services/api/e2b/views.h"
#include "services/api/e2b/watch.h"
#include "services/api/templates/releases.h"

static int refuse_volumes(struct request *request, struct error *err)
{
    return refuse(request, err, NOT_SUPPORTED,
                  "volumes are not supported; keep files in a snapshot or a template");
}

static int delete_template(struct request *request, struct error *err)
{
    const char *reference = request_parameter(request, "template");
    bool found;

    TRY(e2b_snapshots_delete(request, reference, &found, err));
    if (!found)
        TRY(template_remove(request, reference, err));
    return reply_no_content(request);
}

/* clang-format off */
const struct route e2b_control_routes[] = {
    {"POST",   "/sandboxes", e2b_create, MEMBER, JSON_BODY},
    {"POST",   "/v2/sandboxes", e2b_create, MEMBER, JSON_BODY},
    {"GET",    "/v2/sandboxes", e2b_list, MEMBER},
    {"GET",    "/sandboxes/{sandbox}", e2b_get, MEMBER},
    {"DELETE", "/sandboxes/{sandbox}", e2b_kill, MEMBER},
    {"POST",   "/sandboxes/{sandbox}/connect", e2b_connect, MEMBER, JSON_BODY},
    {"POST",   "/v2/sandboxes/{sandbox}/connect", e2b_connect, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox}/pause", e2b_pause, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox}/fork", e2b_fork, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox}/timeout", e2b_set_timeout, MEMBER, JSON_BODY},
    {"PUT",    "/sandboxes/{sandbox}/paused-retention", e2b_set_retention, MEMBER, JSON_BODY},
    {"PUT",    "/sandboxes/{sandbox}/network", e2b_network_update, MEMBER, JSON_BODY},
    {"GET",    "/sandboxes/{sandbox}/metrics", e2b_metrics, MEMBER},
    {"GET",    "/sandboxes/{sandbox}/logs", e2b_logs, MEMBER},
    {"POST",   "/sandboxes/{sandbox}/snapshots", e2b_snapshot_create, MEMBER, JSON_BODY},
    {"GET",    "/snapshots", e2b_snapshots_list, MEMBER},

    {"POST",   "/secrets", e2b_secret_create, MEMBER, JSON_BODY},
    {"GET",    "/secrets", e2b_secrets_list, MEMBER},
    {"GET",    "/secrets/{secret}", e2b_secret_get, MEMBER},
    {"POST",   "/secrets/{secret}", e2b_secret_update, MEMBER, JSON_BODY},
    {"DELETE", "/secrets/{secret}", e2b_secret_delete, MEMBER},

    {"DELETE", "/templates/{template}", delete_template, MEMBER},

    {"GET",    "/health", envd_health, E2B_ACCESS},
    {"GET",    "/files", envd_download, E2B_SIGNED},
    {"POST",   "/files", envd_upload, E2B_SIGNED},

    {"*",      "/volumes*", refuse_volumes, MEMBER},
    {"*",      "/volumecontent*", refuse_volumes, ANYONE},
    {0},
};

const struct route e2b_connect_routes[] = {
    {"POST",   "/process.Process/Start", envd_process_start, E2B_ACCESS},
    {"POST",   "/process.Process/Connect", envd_process_connect, E2B_ACCESS},
    {"POST",   "/process.Process/StreamInput", envd_process_stream_input, E2B_ACCESS},
    {"POST",   "/process.Process/List", envd_process_list, E2B_ACCESS, JSON_BODY},
    {"POST",   "/process.Process/SendInput", envd_process_send_input, E2B_ACCESS, LARGE_BODY},
    {"POST",   "/process.Process/CloseStdin", envd_process_close_stdin, E2B_ACCESS, JSON_BODY},
    {"POST",   "/process.Process/SendSignal", envd_process_send_signal, E2B_ACCESS, JSON_BODY},
    {"POST",   "/process.Process/Update", envd_process_update, E2B_ACCESS, JSON_BODY},

    {"POST",   "/filesystem.Filesystem/Stat", envd_stat, E2B_ACCESS, JSON_BODY},
    {"POST",   "/filesystem.Filesystem/ListDir", envd_list_directory, E2B_ACCESS, JSON_BODY},
    {"POST",   "/filesystem.Filesystem/MakeDir", envd_make_directory, E2B_ACCESS, JSON_BODY},
    {"POST",   "/filesystem.Filesystem/Move", envd_move, E2B_ACCESS, JSON_BODY},
    {"POST",   "/filesystem.Filesystem/Remove", envd_remove, E2B_ACCESS, JSON_BODY},
    {"POST",   "/filesystem.Filesystem/WatchDir", envd_watch, E2B_ACCESS},
    {"POST",   "/filesystem.Filesystem/CreateWatcher", envd_watcher_create, E2B_ACCESS, JSON_BODY},
    {"POST",   "/filesystem.Filesystem/GetWatcherEvents", envd_watcher_collect, E2B_ACCESS, JSON_BODY},
    {"POST",   "/filesystem.Filesystem/RemoveWatcher", envd_watcher_remove, E2B_ACCESS, JSON_BODY},
    {0},
};
/* clang-format on */

json_t *e2b_failure(const struct request *request UNUSED, const struct refusal_info *refusal,
                    const char *message)
{
    return json_pack("{s:i,s:o}", "code", refusal->status, "message", json_text(message));
}
