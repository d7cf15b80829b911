#include "services/api/http/sse.h"

#include <string.h>

int sse_last_id(struct request *request, int64_t *id, struct error *err)
{
    const char *text = http_header(request->http, "last-event-id");

    if (!text || !*text || text_to_integer(text, 0, INT64_MAX, id))
        return 0;
    return refuse_field(request, err, "Last-Event-ID", "must be the id of an event of this stream");
}

void sse_begin(struct request *request, unsigned status)
{
    http_set_header(request->http, "Cache-Control", "no-store");
    http_set_header(request->http, "X-Accel-Buffering", "no");
    http_begin(request->http, status, "text/event-stream", UNKNOWN_LENGTH);
}

int sse_send_text(struct request *request, const char *name, int64_t id, struct bytes data,
                  struct error *err)
{
    AUTO_BUFFER struct buffer event = {0};

    if (id != NO_EVENT_ID)
        buffer_printf(&event, "id: %ld\n", id);
    buffer_printf(&event, "event: %s\ndata: ", name);
    buffer_append(&event, data.data, data.length);
    buffer_printf(&event, "\n\n");
    return http_write(request->http, event.data, event.length, err);
}

int sse_send(struct request *request, const char *name, int64_t id, json_t *data, struct error *err)
{
    json_auto_t *owned = data;
    AUTO_FREE char *text = json_serialize(owned);

    return sse_send_text(request, name, id, (struct bytes){text, strlen(text)}, err);
}

int sse_keep_alive(struct request *request, struct error *err)
{
    static const char comment[] = ": alive\n\n";

    return http_write(request->http, comment, strlen(comment), err);
}
