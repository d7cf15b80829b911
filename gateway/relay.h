/* Carrying bytes between a flow's two streams without reading them. */
#pragma once

#include "gateway/flow.h"

/* Carries what `from` sends until it ends. A failure to write to `to` is -EPIPE. */
typedef int relay_carrier(struct flow *flow, struct stream *from, struct stream *to, void *context,
                          struct error *err);

relay_carrier relay_copy;

/* Copies to the origin, while `back` carries to the guest, until both have ended or one fails. */
int relay_run(struct flow *flow, relay_carrier *back, void *context, struct error *err) MUST_CHECK;
