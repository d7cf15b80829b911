/*
 * Scrubbing what an origin sends on a WebSocket, where a secret may span the frames of a message.
 */
#pragma once

#include "gateway/flow/relay.h"

/* Its context is a struct scrubber. */
relay_carrier websocket_scrub;
