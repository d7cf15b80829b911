/* Reads from a request what a VM is to start from, and at what size. */
#pragma once

#include "db/snapshots.h"
#include "db/template_releases.h"
#include "schemas/codec/record.h"
#include "services/api/http/input.h"

#define AUTO_VM_SOURCE AUTO(vm_source_done)

struct vm_source {
    /* Exactly one of these two is set. */
    struct release_row *release;
    struct snapshot_source_row *snapshot;

    const char *template; /* the reference in the request, or the snapshot's template */
    const char *template_digest;
    const char *image_id;
    enum snapshot_type type;
    struct shape default_shape; /* that of the release or snapshot */
    struct shape shape;         /* the same, with the request's changes */
};

/* Reads `template` or `snapshot_id`, and `resources`, into a source that is all zeros. */
int vm_source_read(const struct input *body, struct vm_source *source, struct error *err)
    MUST_CHECK;
void vm_source_done(struct vm_source *source);
