/* The API's routes. schemas/openapi.yaml is the contract, and a test compares these with it. */
#include "services/api/e2b/routes.h"
#include "services/api/about.h"
#include "services/api/admin/drain.h"
#include "services/api/admin/nodes.h"
#include "services/api/admin/orgs.h"
#include "services/api/admin/pools.h"
#include "services/api/auth/sign_ins.h"
#include "services/api/console_files.h"
#include "services/api/e2b/envd.h"
#include "services/api/e2b/ports.h"
#include "services/api/e2b/templates.h"
#include "services/api/events/events.h"
#include "services/api/guest/exec.h"
#include "services/api/guest/files.h"
#include "services/api/guest/processes.h"
#include "services/api/guest/transfer.h"
#include "services/api/http/route.h"
#include "services/api/mcp/server.h"
#include "services/api/network/credentials.h"
#include "services/api/network/denials.h"
#include "services/api/network/egress.h"
#include "services/api/network/host_lists.h"
#include "services/api/network/policy.h"
#include "services/api/ports/ingress.h"
#include "services/api/ports/ports.h"
#include "services/api/sandboxes/actions.h"
#include "services/api/sandboxes/create.h"
#include "services/api/sandboxes/idle_policy.h"
#include "services/api/sandboxes/operation_events.h"
#include "services/api/sandboxes/operations.h"
#include "services/api/sandboxes/sandboxes.h"
#include "services/api/sandboxes/stats.h"
#include "services/api/sandboxes/usage.h"
#include "services/api/sessions/attach.h"
#include "services/api/sessions/attach_process.h"
#include "services/api/sessions/sessions.h"
#include "services/api/snapshots/snapshot_files.h"
#include "services/api/snapshots/snapshots.h"
#include "services/api/templates/build_contexts.h"
#include "services/api/templates/builder_routes.h"
#include "services/api/templates/builds.h"
#include "services/api/templates/releases.h"
#include "services/api/templates/templates.h"

/* clang-format off */
static const struct route management[] = {
    {"POST",   "/sandboxes", sandbox_create, MEMBER, JSON_BODY},
    {"GET",    "/sandboxes", sandboxes_list, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}", sandbox_get, MEMBER},
    {"DELETE", "/sandboxes/{sandbox_id}", action_delete, MEMBER},
    {"GET",    "/operations/{operation_id}", operation_get, MEMBER},
    {"GET",    "/operations/{operation_id}/events", operation_events_get, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/lifecycle-events", sandbox_lifecycle_events_stream, MEMBER},

    {"PATCH",  "/sandboxes/{sandbox_id}", action_update, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}:pause", action_pause, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:suspend", action_suspend, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:wake", action_wake, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:resume", action_resume, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:restore", action_restore, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:stop", action_stop, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:start", action_start, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:kill", action_kill, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:checkpoint", action_checkpoint, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}:rollback", action_rollback, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}:fork", action_fork, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}:enable_snapshots", action_enable_snapshots, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:disable_snapshots", action_disable_snapshots, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:set_timeout", idle_policy_set_timeout, MEMBER, JSON_BODY},
    {"GET",    "/sandboxes/{sandbox_id}/stats", stats_get, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/metrics-stream", stats_stream, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/usage", usage_get, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/snapshots", snapshots_list, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/snapshots/{snapshot_id}", snapshot_get, MEMBER},
    {"GET",    "/snapshots", snapshots_list, MEMBER},
    {"GET",    "/snapshots/{snapshot_id}", snapshot_get, MEMBER},
    {"DELETE", "/snapshots/{snapshot_id}", snapshot_delete, MEMBER},
    {"POST",   "/snapshots/{snapshot_id}/files:stat", files_stat, MEMBER, JSON_BODY},
    {"POST",   "/snapshots/{snapshot_id}/files:list", files_list, MEMBER, JSON_BODY},
    {"POST",   "/snapshots/{snapshot_id}/files:read", files_read, MEMBER, JSON_BODY},
    {"GET",    "/snapshots/{snapshot_id}/diff", snapshot_diff, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}/files:restore", snapshot_restore_files, MEMBER, JSON_BODY},

    {"POST",   "/sandboxes/{sandbox_id}:exec", exec_run, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/commands", command_create, MEMBER, JSON_BODY},
    {"GET",    "/sandboxes/{sandbox_id}/processes", processes_list, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/processes/{process_id}", process_get, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/processes/{process_id}/output", process_read_output, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}/processes/{process_id}:signal", process_send_signal, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/processes/{process_id}:kill", process_kill, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}/processes/{process_id}:attach", process_session_reopen, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}/processes/{process_id}/stdin", process_write_stdin, MEMBER},

    {"POST",   "/sandboxes/{sandbox_id}/process-sessions", process_session_create, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/terminal-sessions", terminal_session_create, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/port-sessions", port_session_create, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/file-watch-sessions", watch_session_create, MEMBER, JSON_BODY},
    {"GET",    "/sandboxes/{sandbox_id}/sessions", sessions_list, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/sessions/{session_id}", session_get, MEMBER},
    {"DELETE", "/sandboxes/{sandbox_id}/sessions/{session_id}", session_revoke, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/ports", ports_list, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}/ports/{port}/open", port_open, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/ports/{port}/close", port_close, MEMBER},

    {"GET",    "/sandboxes/{sandbox_id}/files", files_download, MEMBER},
    {"PUT",    "/sandboxes/{sandbox_id}/files", files_upload, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}/files:read", files_read, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/files:write", files_write, MEMBER, LARGE_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/files:write_batch", files_write_batch, MEMBER, LARGE_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/files:stat", files_stat, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/files:list", files_list, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/files:mkdir", files_mkdir, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/files:remove", files_remove, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}/files:rename", files_rename, MEMBER, JSON_BODY},

    {"GET",    "/sandboxes/{sandbox_id}/network-policy", network_policy_get, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/egress", egress_list, MEMBER},
    {"GET",    "/sandboxes/{sandbox_id}/denials", denials_list, MEMBER},
    {"POST",   "/sandboxes/{sandbox_id}:allow", action_allow, MEMBER, JSON_BODY},
    {"POST",   "/sandboxes/{sandbox_id}:deny", action_deny, MEMBER, JSON_BODY},
    {"GET",    "/host-lists", host_lists_list, MEMBER},
    {"GET",    "/host-lists/{list_name}", host_list_get, MEMBER},
    {"PUT",    "/host-lists/{list_name}", host_list_put, MEMBER, JSON_BODY},
    {"DELETE", "/host-lists/{list_name}", host_list_delete, MEMBER},
    {"POST",   "/credential-references", credential_create, MEMBER, JSON_BODY},
    {"GET",    "/credential-references", credentials_list, MEMBER},
    {"PUT",    "/credential-references/{credential_reference_id}", credential_rotate, MEMBER, JSON_BODY},
    {"DELETE", "/credential-references/{credential_reference_id}", credential_delete, MEMBER},

    {"GET",    "/templates", templates_list, MEMBER},
    {"GET",    "/templates/{template_name}", template_get, MEMBER},
    {"DELETE", "/templates/{template_name}", template_delete, MEMBER},
    {"PUT",    "/templates/{template_name}/tags/{tag}", template_tag_put, MEMBER, JSON_BODY},
    {"DELETE", "/templates/{template_name}/tags/{tag}", template_tag_delete, MEMBER},
    {"POST",   "/templates/{template_name}/builds", build_create, MEMBER, JSON_BODY},
    {"GET",    "/templates/{template_name}/builds", builds_list, MEMBER},
    {"GET",    "/templates/{template_name}/builds/{build_id}", build_get, MEMBER},
    {"POST",   "/templates/{template_name}/builds/{build_id}:cancel", build_cancel, MEMBER},
    {"GET",    "/templates/{template_name}/builds/{build_id}/events", build_events, MEMBER},
    {"GET",    "/builds", builds_list, MEMBER},
    {"PUT",    "/build-contexts/{hash}", context_put, MEMBER},
    {"GET",    "/build-contexts/{hash}", context_get, MEMBER},
    {"GET",    "/events", events_stream, MEMBER},
    {"GET",    "/loopback-authority", about_ca_certificate, MEMBER},
    {"POST",   "/sign-ins", sign_in_create, MEMBER},
    {"POST",   "/sign-ins:redeem", sign_in_redeem, ANYONE, KIB(1)},
    {"DELETE", "/sign-ins/current", sign_in_end, MEMBER},

    {"GET",    "/nodes", nodes_list, OPERATOR},
    {"POST",   "/nodes/{node_id}:close", node_close, OPERATOR},
    {"POST",   "/nodes/{node_id}:drain", node_drain, OPERATOR},
    {"DELETE", "/nodes/{node_id}", node_delete, OPERATOR},
    {"POST",   "/nodes/{node_id}:open", node_open, OPERATOR},
    {"GET",    "/pools", pools_list, OPERATOR},
    {"PUT",    "/pools", pool_put, OPERATOR, JSON_BODY},
    {"POST",   "/orgs", org_create, OPERATOR, JSON_BODY},
    {"PATCH",  "/orgs/{org}", org_update, OPERATOR, JSON_BODY},
    {"GET",    "/orgs", orgs_list, OPERATOR},
    {"POST",   "/api-keys", api_key_create, OPERATOR, JSON_BODY},
    {"GET",    "/api-keys", api_keys_list, OPERATOR},
    {"DELETE", "/api-keys/{api_key_id}", api_key_delete, OPERATOR},
    {0},
};

static const struct route data_plane[] = {
    {"GET",    "/sessions/{session_id}/events", attach_events, ATTACHED},
    {"GET",    "/sessions/{session_id}/attach", attach_socket, ATTACHING},
    {"*",      "/sessions/{session_id}/proxy*", attach_proxy, ATTACHED},
    {0},
};

static const struct route top[] = {
    {"GET",    "/", console_serve, ANYONE},
    {"GET",    "/console/{file}", console_serve, ANYONE},
    {"GET",    "/healthz", about_health, ANYONE},
    {"GET",    "/readyz", about_readiness, ANYONE},
    {"GET",    "/llms.txt", about_llms_txt, ANYONE},
    {"POST",   "/mcp", mcp_serve, MEMBER, JSON_BODY},
    {"GET",    "/openapi.json", about_openapi, ANYONE},
    {"GET",    "/openapi-m1.json", about_openapi, ANYONE},
    {"GET",    "/openapi-full.json", about_openapi, ANYONE},
    {0},
};
/* clang-format on */

/* The two forms of an error's body: that of the management routes, and that of the data plane. */
static json_t *flat_failure(const struct request *request, const struct refusal_info *refusal,
                            const char *message)
{
    return json_pack("{s:s,s:o,s:s,s:b,s:O}", "code", refusal->code, "message", json_text(message),
                     "request_id", request->id, "retryable", refusal->retryable, "details",
                     request->details);
}

static json_t *nested_failure(const struct request *request, const struct refusal_info *refusal,
                              const char *message)
{
    return json_pack("{s:{s:s,s:o,s:b,s:O*}}", "error", "code", refusal->code, "message",
                     json_text(message), "retryable", refusal->retryable, "details",
                     json_array_size(request->details) ? request->details : NULL);
}

const struct surface surfaces[] = {
    {"", open_port_routes, nested_failure, port_is_addressed},
    {"", e2b_port_routes, e2b_port_failure, e2b_port_is_addressed},
    {"/v1", management, flat_failure},
    {"/v1", data_plane, nested_failure},
    {"/v1", builder_routes, flat_failure},
    {"/api/v1", management, flat_failure},
    {"/api/v1", data_plane, nested_failure},
    {"", top, flat_failure},
    {"", e2b_template_routes, e2b_failure},
    {"", e2b_control_routes, e2b_failure},
    {"", e2b_connect_routes, envd_failure},
    {0},
};

const struct surface *const default_surface = &surfaces[2];
