#include "services/api/network/egress.h"

#include "bus/bus.h"
#include "db/egress_decisions.h"
#include "db/sandboxes.h"
#include "lib/alloc.h"
#include "services/api/http/input.h"
#include "services/api/http/paging.h"
#include "services/api/network/suggestion.h"

#define GATEWAY_TIMEOUT SECONDS(3)

static void add_suggestion(json_t *decision)
{
    struct denial_row denial = {
        .host = json_get_text(decision, "host"),
        .port = json_get_integer(decision, "port"),
        .protocol = json_get_text(decision, "protocol"),
        .rule = json_get_text(decision, "rule"),
    };
    bool is_denial = text_equal(json_get_text(decision, "verdict"), "deny");
    AUTO_FREE char *host = is_denial ? suggest_host_to_allow(&denial) : NULL;

    json_object_set_new(decision, "allow", json_text(host));
}

int egress_list(struct request *request, struct error *err)
{
    const char *id = request_parameter(request, "sandbox_id");
    AUTO_PAGE struct page page = {0};
    AUTO_ROWS struct page_row *rows = NULL;
    struct input query = input_of_query(request);
    bool exists, suggests = false;

    /* The log of a deleted sandbox can be read for as long as the sandbox's row is kept. */
    TRY(db_sandbox_exists_or_was_deleted(request->org_id.text, id, &exists, err));
    if (!exists)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
    TRY(input_boolean(&query, "suggest", &suggests, err));
    TRY(page_read(request, &page, err));
    TRY(db_egress_decision_list(id, page_range(&page), &rows, err));
    for (size_t i = 0; i < db_row_count(rows) && !page.more; i++) {
        json_t *decision = json_parse(rows[i].item);

        if (suggests)
            add_suggestion(decision);
        TRY(page_append(&page, rows[i].key, decision, err));
    }
    return page_reply(&page);
}

bool egress_ask_gateway(const char *node_id, const char *sandbox_id, struct bus_event **answer)
{
    struct publication query = {NETWORK_QUERIED, sandbox_id, .scope = node_id,
                                .body = MESSAGE(network_query, sandbox_id)};
    struct error err;

    return bus_publish_until(query, NETWORK_MEASURED, deadline_in(GATEWAY_TIMEOUT), answer, &err) ==
           0;
}

void egress_add_totals(const char *node_id, const char *sandbox_id, json_t *stats)
{
    AUTO_EVENT struct bus_event *answer = NULL;
    bool reachable = egress_ask_gateway(node_id, sandbox_id, &answer);

    json_object_set_new(stats, "net_gateway_reachable", json_boolean(reachable));
    for (const struct field *field = TYPE(network_totals)->fields; field->name; field++) {
        int64_t total = 0;

        /* Every field of this record is an integer. */
        if (reachable)
            total = *(const int64_t *)((const char *)answer->body + field->offset);
        json_object_set_new(stats, field->name, json_integer(total));
    }
    json_object_del(stats, "last_denial_us");
}
