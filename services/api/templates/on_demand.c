#include "services/api/templates/on_demand.h"

#include "bus/bus.h"
#include "db/nodes.h"
#include "db/template_tags.h"
#include "services/api/sandboxes/operations.h"

#define ANSWER_TIMEOUT SECONDS(5)
#define POLL_INTERVAL_MS 1000

/* Asks a node to start making the template, unless it already has. Refuses if it cannot. */
static int ask_a_node(struct request *request, const char *name, struct error *err)
{
    AUTO_EVENT struct bus_event *answer = NULL;
    const char *obstacle = "no node answers";
    struct id node_id;

    TRY(db_node_find_alive(&node_id, err));
    if (*node_id.text &&
        bus_publish_until((struct publication){TEMPLATE_WANTED, name,
                                               .body = MESSAGE(template_wish, name),
                                               .scope = node_id.text},
                          TEMPLATE_AWAITED, deadline_in(ANSWER_TIMEOUT), &answer, err) == 0)
        obstacle = ((const struct template_wish *)answer->body)->obstacle;
    if (!obstacle)
        return 0;
    return refuse(request, err, FAILED_PRECONDITION,
                  "the built-in template %s is not made yet, and %s; run sudo berth template pull "
                  "%s on the host to make it or see the cause",
                  name, obstacle, name);
}

int built_in_template_make(struct request *request, const char *name, struct error *err)
{
    int64_t deadline = operation_preferred_deadline(request);
    bool made;

    do {
        TRY(db_template_tag_exists_built_in(name, &made, err));
        if (made)
            return 0;
        TRY(ask_a_node(request, name, err));
    } while (now_ms() < deadline && fiber_sleep(POLL_INTERVAL_MS) == 0);
    return refuse(
        request, err, SERVICE_UNAVAILABLE,
        "the built-in template %s is being made, which happens once and takes a few "
        "minutes; try again then, or run sudo berth template pull %s on the host to wait for it",
        name, name);
}
