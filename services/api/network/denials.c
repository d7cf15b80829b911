#include "services/api/network/denials.h"

#include <sys/param.h>

#include "common/network/policy_edit.h"
#include "db/egress_decisions.h"
#include "db/sandboxes.h"
#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "services/api/http/input.h"
#include "services/api/network/egress.h"
#include "services/api/network/suggestion.h"

#define MAX_DENIALS 20
/* A record that has not reached the database after this long has probably been dropped. */
#define AUDIT_TIMEOUT SECONDS(5)
#define AUDIT_POLL_INTERVAL_MS 20

static int await_denial(const char *sandbox_id, int64_t time_us, struct error *err)
{
    for (int64_t deadline = deadline_in(AUDIT_TIMEOUT); now_ms() < deadline;) {
        bool found;

        TRY(db_egress_decision_has_denial_since(sandbox_id, time_us, &found, err));
        if (found)
            break;
        if (fiber_sleep(AUDIT_POLL_INTERVAL_MS) < 0)
            return fail(err, ECANCELED, "the client has gone");
    }
    return 0;
}

/*
 * Waits until the audit has the newest denial that the gateway has published since `*since_us`.
 * Converts that time to the gateway's clock, which is that of the records.
 */
static int catch_up_with_gateway(const char *node_id, const char *sandbox_id, int64_t *since_us,
                                 struct error *err)
{
    AUTO_EVENT struct bus_event *answer = NULL;

    if (!node_id || !egress_ask_gateway(node_id, sandbox_id, &answer))
        return 0;

    const struct network_totals *totals = answer->body;
    *since_us = MAX(*since_us + answer->envelope->time_us - wall_us(), 0);
    return totals->last_denial_us > *since_us
               ? await_denial(sandbox_id, totals->last_denial_us, err)
               : 0;
}

static bool can_allow(const json_t *policy, const char *host)
{
    json_auto_t *edit = policy_edit_new(EDIT_ALLOW, TEXTS(host));
    json_auto_t *edited = NULL;
    struct error err;

    return policy_edit_apply(policy, edit, &edited, &err) == 0;
}

static json_t *denial_view(const struct denial_row *denial, const json_t *policy)
{
    AUTO_FREE char *host = suggest_host_to_allow(denial);

    return json_pack("{s:s,s:o?,s:s,s:s,s:s?}", "host", denial->host, "port",
                     denial->port ? json_integer(denial->port) : NULL, "protocol", denial->protocol,
                     "rule", denial->rule, "allow", host && can_allow(policy, host) ? host : NULL);
}

int denials_list(struct request *request, struct error *err)
{
    const char *org_id = request->org_id.text, *id = request_parameter(request, "sandbox_id");
    struct input query = input_of_query(request);
    AUTO_ROWS struct sandbox_location_row *location = NULL;
    AUTO_ROWS struct sandbox_policy_row *stored = NULL;
    AUTO_ROWS struct denial_row *rows = NULL;
    int64_t age_ms = 0;

    TRY(input_duration(&query, "since", FIELD_OPTIONAL, &age_ms, err));

    int64_t since_us = age_ms ? wall_us() - age_ms * 1000 : 0;
    TRY(db_sandbox_locate(org_id, id, &location, err));
    TRY(db_sandbox_get_network_policy(org_id, id, &stored, err));
    if (!location || !stored)
        return refuse(request, err, NOT_FOUND, "there is no sandbox %s", id);
    TRY(catch_up_with_gateway(location->node_id, id, &since_us, err));
    TRY(db_egress_decision_list_denials(id, since_us, MAX_DENIALS + 1, &rows, err));

    json_auto_t *policy = json_parse(stored->network_policy);
    json_t *denials = json_array();
    for (size_t i = 0; i < MIN(db_row_count(rows), MAX_DENIALS); i++)
        json_array_append_new(denials, denial_view(&rows[i], policy));
    return reply_json(
        request, 200,
        json_pack("{s:o,s:b}", "denials", denials, "truncated", db_row_count(rows) > MAX_DENIALS));
}
