#include "services/api/network/egress.h"

#include "bus/bus.h"
#include "services/api/http/paging.h"

#define GATEWAY_TIMEOUT SECONDS(3)

int egress_list(struct request *request, struct error *err)
{
    struct id id = id_copy(request_parameter(request, "sandbox_id"));
    AUTO_PAGE struct page page = {0};
    AUTO_RESULT PGresult *rows = NULL;
    /* The record of a deleted sandbox can be read for as long as that is remembered. */
    int found =
        untyped_query(NULL, NULL, err, "SELECT FROM sandboxes WHERE id = $1 AND org_id = $2",
                      id.text, request->org_id.text);

    if (found <= 0)
        return found ?: refuse(request, err, NOT_FOUND, "there is no sandbox %s", id.text);
    TRY(page_read(request, &page, err));
    TRY(untyped_query(
        NULL, &rows, err,
        "SELECT id AS key, json_build_object('time', decided_at, 'protocol', protocol,"
        "  'host', host, 'port', port, 'verdict', verdict, 'rule', rule,"
        "  'credential_rule', credential_rule, 'error', error, 'bytes_sent', bytes_sent,"
        "  'bytes_received', bytes_received, 'skipped', skipped) item"
        " FROM egress_decisions WHERE sandbox_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        id.text, page.after ?: "", DECIMAL(page.limit + 1)));
    return page_reply_rows(&page, rows, err);
}

void egress_add_totals(const char *node_id, const char *sandbox_id, json_t *stats)
{
    struct publication query = {NETWORK_QUERIED, sandbox_id, .scope = node_id,
                                .body = MESSAGE(network_query, sandbox_id)};
    AUTO_EVENT struct bus_event *answer = NULL;
    struct error err;
    bool reachable = bus_publish_until(query, NETWORK_MEASURED, deadline_in(GATEWAY_TIMEOUT),
                                       &answer, &err) == 0;

    json_object_set_new(stats, "net_gateway_reachable", json_boolean(reachable));
    for (const struct field *field = TYPE(network_totals)->fields; field->name; field++)
        json_object_set_new(
            stats, field->name,
            json_integer(reachable ? *(const int64_t *)((const char *)answer->body + field->offset)
                                   : 0));
}
