/* Carrying bytes between a flow's two streams without reading them. */
#pragma once

#include "gateway/flow/flow.h"

/* So many bytes are worth a pipe, through which nothing is copied. */
#define BULK KIB(256)

/* Carries what `from` sends until it ends. A failure to write to `to` is -EPIPE. */
typedef int relay_carrier(struct flow *flow, struct stream *from, struct stream *to, void *context,
                          struct error *err);

relay_carrier relay_copy;

/*
 * Carries `left` bytes through a pipe, counting them off, or fewer if `from` ends; its input must
 * be empty. Returns 1, or 0 with nothing done if these streams cannot have a pipe.
 */
int relay_splice(struct flow *flow, struct stream *from, struct stream *to, uint64_t *left,
                 struct error *err) MUST_CHECK;

/* Copies to the origin, while `back` carries to the guest, until both have ended or one fails. */
int relay_run(struct flow *flow, relay_carrier *back, void *context, struct error *err) MUST_CHECK;
