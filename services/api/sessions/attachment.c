#include "services/api/sessions/attachment.h"

#include "services/api/http/sse.h"

int attachment_begin(struct attachment *attachment, struct error *err)
{
    const struct target *target = &attachment->target;

    TRY(session_mark_attached(attachment->session, target, err));
    TRY(channel_open(attachment->channel, err));
    return channel_send(attachment->channel, NO_EVENT_ID,
                        json_pack("{s:s,s:s,s:I,s:s}", "type", "attached", "session_id",
                                  attachment->session->id.text, "route_generation",
                                  (json_int_t)target->generation, "current_node_id",
                                  target->node_id.text),
                        err);
}
