#include "services/api/ports/ports.h"

#include "lib/service/settings.h"
#include "services/api/limits/quota.h"
#include "services/api/ports/ingress_revocation.h"
#include "services/api/ports/proxy.h"
#include "services/api/sandboxes/sandboxes.h"

#define MAX_CLOSED_KEPT 256

#define EXPOSURE \
    "id, port, visibility, open, json_build_object('port', port, 'protocol', 'tcp', " \
    "'visibility', visibility," \
    " 'desired_state', CASE WHEN open THEN 'open' ELSE 'closed' END, 'apply_state', 'applied', " \
    "'last_error', null," \
    " 'url', null, 'created_at', created_at, 'updated_at', updated_at) item"

struct digest port_key(const char *exposure_id)
{
    char claim[128];

    return digest_sign(setting_required(SETTING_TICKET_KEY), FORMAT(claim, "port %s", exposure_id));
}

/* The URL has the scheme and port by which the caller reached the API. */
static json_t *exposure_view(const struct request *request, const PGresult *rows, int row)
{
    bool is_private = text_equal(untyped_text(rows, row, "visibility"), "private");
    json_t *view = untyped_json(rows, row, "item");

    if (untyped_boolean(rows, row, "open"))
        json_object_set_new(
            view, "url",
            json_sprintf("%s://%s-%s.%s%s/%s%s", http_scheme(request->http),
                         untyped_text(rows, row, "port"),
                         id_with_prefix("sbx-", request_parameter(request, "sandbox_id")).text,
                         setting_text(SETTING_DOMAIN), http_port_suffix(request->http),
                         is_private ? "?" PORT_KEY_NAME "=" : "",
                         is_private ? port_key(untyped_text(rows, row, "id")).text : ""));
    return view;
}

int ports_list(struct request *request, struct error *err)
{
    AUTO_RESULT PGresult *rows = NULL;

    TRY(sandbox_check_owner(request, err));
    TRY(untyped_query(NULL, &rows, err,
                      "SELECT " EXPOSURE " FROM exposures WHERE sandbox_id = $1 ORDER BY port",
                      request_parameter(request, "sandbox_id")));

    json_t *exposures = json_array();
    for (int row = 0; row < PQntuples(rows); row++)
        json_array_append_new(exposures, exposure_view(request, rows, row));
    return reply_json(request, 200, json_pack("{s:o}", "exposures", exposures));
}

static int make_room_for_closed(const char *sandbox_id, int64_t port, struct error *err)
{
    return untyped_query(NULL, NULL, err,
                         "DELETE FROM exposures WHERE id IN (SELECT id FROM exposures"
                         "  WHERE sandbox_id = $1 AND NOT open AND port <> $2"
                         "  ORDER BY updated_at DESC OFFSET $3)",
                         sandbox_id, DECIMAL(port), DECIMAL(MAX_CLOSED_KEPT - 1));
}

/* `visibility` is NULL to leave it as it is. */
static int set_exposure(struct request *request, bool open, const char *visibility,
                        struct error *err)
{
    const char *sandbox_id = request_parameter(request, "sandbox_id");
    int64_t port = 0;
    AUTO_RESULT PGresult *row = NULL;

    text_to_integer(request_parameter(request, "port"), 0, UINT16_MAX, &port);

    TRY(sandbox_check_owner(request, err));
    TRY(port_check(request, port, err));
    TRY(open ? quota_check(request, QUOTA_OPEN_PORTS, sandbox_id, DECIMAL(port), err)
             : make_room_for_closed(sandbox_id, port, err));
    TRY(untyped_query(NULL, &row, err,
                      "INSERT INTO exposures AS e (id, sandbox_id, port, open, visibility)"
                      " VALUES ($1, $2, $3, $4, coalesce($5, 'private'))"
                      " ON CONFLICT (sandbox_id, port) DO UPDATE SET open = $4, updated_at = now(),"
                      "  visibility = coalesce($5, e.visibility),"
                      "  id = CASE WHEN e.open AND $4 AND e.visibility = $5 THEN e.id ELSE $1 END"
                      " RETURNING (SELECT id FROM exposures WHERE sandbox_id = $2 AND port = $3) "
                      "former_id, " EXPOSURE,
                      id_new("exp_").text, sandbox_id, DECIMAL(port), DECIMAL(open), visibility));

    const char *former_id = untyped_text(row, 0, "former_id");
    if (former_id && !text_equal(former_id, untyped_text(row, 0, "id")))
        guard_alert(former_id, sandbox_id, request->org_id.text);
    return reply_json(request, 200, json_pack("{s:o}", "exposure", exposure_view(request, row, 0)));
}

int port_open(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    const char *visibility = "private";

    TRY(input_choice(&body, "visibility", MAY, TEXTS("private", "public"), &visibility, err));
    return set_exposure(request, true, visibility, err);
}

int port_close(struct request *request, struct error *err)
{
    return set_exposure(request, false, NULL, err);
}
