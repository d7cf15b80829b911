#include "schemas/report_events.h"

/* clang-format off */
static const struct {
    enum sandbox_state state;
    enum event_kind kind;
} report_events[] = {
    {STATE_RUNNING,   SANDBOX_RUNNING},
    {STATE_PAUSED,    SANDBOX_PAUSED},
    {STATE_SUSPENDED, SANDBOX_SUSPENDED},
    {STATE_STOPPED,   SANDBOX_STOPPED},
    {STATE_FAILED,    SANDBOX_FAILED},
    {STATE_DELETED,   SANDBOX_DELETED},
};
/* clang-format on */

bool report_event_for_state(enum sandbox_state state, enum event_kind *kind)
{
    for (size_t i = 0; i < COUNT(report_events); i++) {
        if (report_events[i].state == state) {
            *kind = report_events[i].kind;
            return true;
        }
    }
    return false;
}
