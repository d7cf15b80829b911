/* Sends the message that arrives on one leg of an HTTP/2 exchange out on the other leg. */
#pragma once

#include "gateway/http2/state.h"

/* Both send the leg's `fields` as a head, and empty them. The body follows as it is queued. */
void leg_send_request(struct http2_leg *request, bool has_body);
void leg_send_response(struct http2_leg *response, bool has_body);

void leg_queue(struct http2_leg *leg, struct bytes data);
/* Tells the other leg's session that the message has more to send, or has ended. */
void leg_resume(struct http2_leg *leg);
/* Frees whatever has arrived and has not been sent. Nothing more may be queued on the leg. */
void leg_discard(struct http2_leg *leg);

/* Resets the leg's stream, which is reported as closed once that has been sent. */
void leg_send_reset(const struct http2_leg *leg, uint32_t error_code);
/* Resets the leg's stream, if it has one, and ignores it from now on. */
void leg_abandon(struct http2_leg *leg);
