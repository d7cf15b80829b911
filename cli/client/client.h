/* Sends requests to the API that the user's profile names. */
#pragma once

#include "common/api_client.h"

/* The last signal that was caught, or 0. It ends a request that is `interruptible`. */
extern volatile sig_atomic_t client_caught_signal;
/* Makes SIGINT, SIGTERM and SIGHUP set client_caught_signal instead of ending the program. */
void client_catch_signals(void);
/* Makes this thread's interruptible requests end when `*canceled` is set, and not on a signal. */
void client_set_thread_cancel_flag(volatile sig_atomic_t *canceled);
/*
 * Returns the `interrupted` flag for a request that is better finished, but that a guest can stall.
 * It is set by a second signal, or when the thread is canceled.
 */
volatile sig_atomic_t *client_second_signal_flag(void);

/* These are api_client_send and api_client_run_operation for the profile's server. */
int client_call(struct api_request request, struct error *err) MUST_CHECK;
int client_run_operation(struct api_request request, struct error *err) MUST_CHECK;
/* Sends a request for one named item of a collection. Takes `body`, which may be NULL. */
int client_call_on(const char *method, const char *collection, const char *name, json_t *body,
                   struct error *err) MUST_CHECK;
/* Fetches every page of a collection, and replaces `*items` with one array of all its items. */
int client_list(const char *path, json_t **items, struct error *err) MUST_CHECK;
/* Returns whether a request that failed with this result may succeed if it is sent again. */
bool client_can_retry(int result);

/* Percent-encodes text for a path or a query. The caller frees the result. */
char *client_escape(const char *text);
/* Sets the member `name`, or `name`_base64 if the text is not UTF-8. Does nothing for NULL. */
void client_set_bytes(json_t *object, const char *name, const char *text);
/* Returns an item's decoded `path_base64` if it has one, or else its `path`. The caller frees it.
 */
char *client_get_path(const json_t *item);
/* The same for the member `name`. */
char *client_get_bytes(const json_t *item, const char *name);
/* Returns a JSON string with the text in base64. */
json_t *json_text_base64(const char *text);
