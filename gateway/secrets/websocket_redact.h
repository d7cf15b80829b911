/* Redacts secrets from what an origin sends on a WebSocket, where one may span several frames. */
#pragma once

#include "gateway/flow/relay.h"

/* Forwards the origin's frames to the guest. The context is a struct redactor. */
relay_function websocket_redact;
