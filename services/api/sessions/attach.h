/* The data plane's routes: attaching to a session with its token. */
#pragma once

#include "services/api/guest/location.h"
#include "services/api/sessions/channel.h"
#include "services/api/sessions/session.h"

/* One client's connection to one session. */
struct attachment {
    struct channel *channel;
    const struct session *session;
    struct fiber *fiber; /* that serves it */
    struct target target;
};

int attach_events(struct request *request, struct error *err);
int attach_socket(struct request *request, struct error *err);
int attach_proxy(struct request *request, struct error *err);

/* Serves the session on the channel until either ends. The caller finishes the channel. */
int attach_session(struct channel *channel, const struct session *session, struct error *err)
    MUST_CHECK;
/* For each kind to call once the guest has agreed: opens the channel, and says `attached`. */
int attachment_begin(struct attachment *attachment, struct error *err) MUST_CHECK;

/* The kinds that speak in frames. */
int attach_process(struct attachment *attachment, struct error *err) MUST_CHECK;
int attach_file_watch(struct attachment *attachment, struct error *err) MUST_CHECK;
