#include "common/keeper_client.h"

#include "lib/alloc.h"
#include "lib/service/settings.h"
#include "schemas/codec/frame.h"

#define DEFAULT_TIMEOUT SECONDS(120)

int keeper_request(struct keeper_call call, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s/%s", setting_text(SETTING_STATE), call.socket);
    AUTO_CLOSE int keeper = -1;
    AUTO_BUFFER struct buffer request = {0};
    AUTO_BUFFER struct buffer response = {0};
    AUTO_RECORD void *discarded = NULL;
    void **reply = call.reply ?: &discarded;

    frame_encode(&request, call.request);
    if (socket_dial_unix(path, SOCK_SEQPACKET, &keeper, err) < 0 ||
        socket_send_packet(keeper, buffer_bytes(&request), NULL, err) < 0 ||
        socket_receive_packet(keeper, &response, call.fds,
                              call.deadline ?: deadline_in(DEFAULT_TIMEOUT), err) < 0)
        return fail(err, err->code == ECANCELED || err->code == ETIMEDOUT ? err->code : ENOLINK,
                    "the keeper is unreachable: %s", err->message);
    TRY(frame_decode(buffer_bytes(&response), reply, err));
    return frame_check(*reply, call.reply_type ?: TYPE(done), err);
}
