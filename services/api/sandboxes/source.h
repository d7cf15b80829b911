/* What VMs are to start from, and at what size, as a request names them. */
#pragma once

#include "schemas/codec/record.h"
#include "services/api/http/input.h"

#define AUTO_ORIGIN AUTO(origin_done)

struct origin {
    const char *template; /* as the request gave it, or the snapshot's */
    bool is_snapshot;
    PGresult *row;           /* the release, or the snapshot with the same columns */
    const char *source_type; /* as in a sandbox_spec */
    struct shape shape;
};

/* From `template` or `snapshot_id`, and `resources`. */
int origin_read(const struct input *body, struct origin *origin, struct error *err) MUST_CHECK;
void origin_done(struct origin *origin);
