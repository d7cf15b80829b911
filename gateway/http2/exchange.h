/*
 * Passes one HTTP/2 request and its response between two sessions. Nothing here waits or does I/O:
 * it only queues frames, so it can be called from nghttp2's callbacks.
 */
#pragma once

#include "gateway/http2/state.h"

/* Starts an exchange for a stream that the guest has opened, or refuses the stream. */
void exchange_start(struct http2_connection *connection, int32_t id);
void exchange_free(struct http2_exchange *exchange);

/* These report what has arrived on a leg. */

/* Returns false if there are too many fields, or they are too long. */
bool exchange_add_field(struct http2_leg *leg, const char *name, const char *value);
void exchange_end_fields(struct http2_leg *leg, bool ends_stream);
void exchange_add_data(struct http2_leg *leg, struct bytes data);
void exchange_end_message(struct http2_leg *leg);

/* Tells the guest to stop sending a request that has been answered and that nobody reads. */
void exchange_stop_unread_request(struct http2_exchange *exchange);
/* Reports that the leg's stream is gone. Frees the exchange if the other is gone too. */
void exchange_close_leg(struct http2_leg *leg, uint32_t error_code);
