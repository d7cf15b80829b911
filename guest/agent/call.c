#include "guest/agent/call.h"

int call_send_done(struct call *call, int64_t count, struct error *err)
{
    return frame_send(call->stream, MESSAGE(done, .count = count), err);
}
