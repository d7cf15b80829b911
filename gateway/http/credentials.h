/*
 * A sandbox's credentials: had from the API under seal, and added to the requests that they are
 * for.
 */
#pragma once

#include "gateway/flow/flow.h"
#include "gateway/http/scrub.h"
#include "gateway/http/strict_http.h"

/* Asks for those that the policy uses, and returns when to do so again. */
int64_t credentials_refresh(struct sandbox *sandbox);
int credentials_receive(struct sandbox *sandbox, const struct sealed_credential *sealed,
                        struct error *err) MUST_CHECK;
void credentials_forget_unused(struct sandbox *sandbox);

/*
 * For a request on an intercepted flow: adds the headers of the rules that cover it, and teaches
 * `scrubber` every value that this origin may have been sent.
 */
int credentials_apply(struct flow *flow, struct http_message *request, struct scrubber *scrubber,
                      struct error *err) MUST_CHECK;
