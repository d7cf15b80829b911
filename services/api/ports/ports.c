#include "services/api/ports/ports.h"

#include "db/exposures.h"
#include "lib/service/settings.h"
#include "services/api/limits/quota.h"
#include "services/api/ports/ingress_revocation.h"
#include "services/api/ports/proxy.h"
#include "services/api/sandboxes/sandboxes.h"

#define MAX_CLOSED_KEPT 256

struct digest port_key(const char *exposure_id)
{
    char claim[128];

    return digest_sign(setting_required(SETTING_TICKET_KEY), FORMAT(claim, "port %s", exposure_id));
}

/*
 * The URL has the scheme and port by which the caller reached the API. With a certificate it is
 * always HTTPS, because only the API's own host could open any other.
 */
static json_t *exposure_view(const struct request *request, const char *sandbox_id,
                             const struct exposure_row *exposure)
{
    bool is_private = !exposure->is_public;
    const char *scheme = setting_text(SETTING_TLS_CERT) ? "https" : http_scheme(request->http);
    json_t *view = json_incref(exposure->item);

    if (exposure->is_open)
        json_object_set_new(
            view, "url",
            json_sprintf("%s://%s-%s.%s%s/%s%s", scheme, DECIMAL(exposure->port),
                         id_with_prefix("sbx-", sandbox_id).text, setting_text(SETTING_DOMAIN),
                         http_port_suffix(request->http), is_private ? "?" PORT_KEY_NAME "=" : "",
                         is_private ? port_key(exposure->id).text : ""));
    return view;
}

int ports_list(struct request *request, struct error *err)
{
    const char *sandbox_id = request_parameter(request, "sandbox_id");
    AUTO_ROWS struct exposure_row *rows = NULL;

    TRY(sandbox_check_owner(request, err));
    TRY(db_exposure_list(sandbox_id, &rows, err));

    json_t *exposures = json_array();
    for (size_t i = 0; i < db_row_count(rows); i++)
        json_array_append_new(exposures, exposure_view(request, sandbox_id, &rows[i]));
    return reply_json(request, 200, json_pack("{s:o}", "exposures", exposures));
}

/* A NULL `visibility` leaves it unchanged. */
static int change_exposure(struct request *request, const char *sandbox_id, int64_t port, bool open,
                           const char *visibility, json_t **view, struct error *err)
{
    AUTO_ROWS struct exposure_row *row = NULL;

    TRY(port_check(request, port, err));
    TRY(open ? quota_check(request, QUOTA_OPEN_PORTS, sandbox_id, DECIMAL(port), err)
             : db_exposure_prune_closed(sandbox_id, port, MAX_CLOSED_KEPT - 1, err));

    struct id new_id = id_new("exp_");
    struct exposure_change change = {
        .new_id = new_id.text,
        .sandbox_id = sandbox_id,
        .port = port,
        .open = open,
        .visibility = visibility,
    };
    TRY(db_exposure_upsert(&change, &row, err));

    const char *former_id = row->former_id;
    if (former_id && !text_equal(former_id, row->id))
        ingress_publish_closed(former_id, sandbox_id, request->org_id.text);
    *view = exposure_view(request, sandbox_id, row);
    return 0;
}

int port_open_private(struct request *request, const char *sandbox_id, int64_t port, json_t **view,
                      struct error *err)
{
    return change_exposure(request, sandbox_id, port, true, "private", view, err);
}

static int set_exposure(struct request *request, bool open, const char *visibility,
                        struct error *err)
{
    json_t *view = NULL;
    int64_t port = 0;

    text_to_integer(request_parameter(request, "port"), 0, UINT16_MAX, &port);
    TRY(sandbox_check_owner(request, err));
    TRY(change_exposure(request, request_parameter(request, "sandbox_id"), port, open, visibility,
                        &view, err));
    return reply_json(request, 200, json_pack("{s:o}", "exposure", view));
}

int port_open(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    const char *visibility = "private";

    TRY(input_choice(&body, "visibility", FIELD_OPTIONAL, TEXTS("private", "public"), &visibility,
                     err));
    return set_exposure(request, true, visibility, err);
}

int port_close(struct request *request, struct error *err)
{
    return set_exposure(request, false, NULL, err);
}
