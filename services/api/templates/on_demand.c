#include "services/api/templates/on_demand.h"

#include "bus/bus.h"
#include "common/template.h"
#include "db/expressions.h"
#include "lib/alloc.h"
#include "services/api/sandboxes/operations.h"

#define ANSWER_TIMEOUT SECONDS(5)
#define POLL_MS 1000
#define ADVICE "sudo berth template pull %s, on the host, "

static int ask_a_node(struct request *request, const char *name, struct error *err)
{
    AUTO_EVENT struct bus_event *answer = NULL;
    AUTO_RESULT PGresult *node = NULL;
    const char *obstacle = "no node answers";
    int found;

    TRY(found = untyped_query(NULL, &node, err,
                              "SELECT id FROM nodes WHERE " NODE_IS_ALIVE " ORDER BY id LIMIT 1"));
    if (found &&
        bus_publish_until((struct publication){TEMPLATE_WANTED, name,
                                               .body = MESSAGE(template_wish, name),
                                               .scope = untyped_text(node, 0, "id")},
                          TEMPLATE_AWAITED, deadline_in(ANSWER_TIMEOUT), &answer, err) == 0)
        obstacle = ((const struct template_wish *)answer->body)->obstacle;
    if (!obstacle)
        return 0;
    return refuse(request, err, FAILED_PRECONDITION,
                  "the built-in template %s is not made yet, and %s; " ADVICE
                  "makes it or shows the cause",
                  name, obstacle, name);
}

int first_use_make(struct request *request, const char *reference, struct error *err)
{
    const char *name = template_built_in(reference);
    int64_t deadline = operation_preferred_deadline(request);
    int made;

    if (!name)
        return 0;
    do {
        TRY(made =
                untyped_query(NULL, NULL, err,
                              "SELECT FROM template_tags WHERE org_id = '' AND name = $1", name));
        if (made)
            return 1;
        TRY(ask_a_node(request, name, err));
    } while (now_ms() < deadline && fiber_sleep(POLL_MS) == 0);
    return refuse(request, err, SERVICE_UNAVAILABLE,
                  "the built-in template %s is being made, which happens once and takes a few "
                  "minutes; try again then. " ADVICE "waits for it",
                  name, name);
}
