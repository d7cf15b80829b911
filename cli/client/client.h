/* Calling the API that the profile names. */
#pragma once

#include "common/api_client.h"

/* Once signals are caught, SIGINT, SIGTERM and SIGHUP set this instead of ending the program. */
extern volatile sig_atomic_t client_caught_signal;
void client_catch_signals(void);

/* As api_client_send and api_client_run_operation. */
int client_call(struct api_request request, struct error *err) MUST_CHECK;
int client_run_operation(struct api_request request, struct error *err) MUST_CHECK;
/* Every item of a paged collection, as one new array. */
int client_list(const char *path, json_t **items, struct error *err) MUST_CHECK;
/* For a path or a query; the caller frees it. */
char *client_escape(const char *text);
/* Sets a string member, or its _base64 twin if the text is not UTF-8. NULL sets nothing. */
void client_set_bytes(json_t *object, const char *name, const char *text);
/* The bytes of an item's `path`, or of that twin if it has one, for the caller to free. */
char *client_get_path(const json_t *item);
