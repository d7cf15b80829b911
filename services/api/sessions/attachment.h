/* One client's connection to one session. Every kind of session is served through this. */
#pragma once

#include "services/api/guest/location.h"
#include "services/api/sessions/channel.h"
#include "services/api/sessions/session.h"

struct attachment {
    struct channel *channel;
    const struct session *session;
    struct fiber *fiber; /* serves the attachment; cancel it to end the attachment */
    struct target target;
};

/* Opens the channel and sends the `attached` frame. Call it once the guest has accepted. */
int attachment_begin(struct attachment *attachment, struct error *err) MUST_CHECK;
