#include "services/api/sandboxes/source.h"

#include <string.h>

#include "common/shape.h"
#include "common/template.h"
#include "services/api/templates/templates.h"

static int find_release(struct request *request, struct vm_source *source, struct error *err)
{
    TRY(template_resolve(request, source->template, &source->release, err));

    const struct release_row *release = source->release;
    source->template_digest = release->digest;
    source->image_id = release->snapshot_id;
    source->type = SNAPSHOT_TYPE_TEMPLATE;
    source->default_shape = (struct shape){release->vcpu, release->memory_mib, release->disk_mib};
    return 0;
}

static int find_snapshot(const struct input *body, struct vm_source *source, struct error *err)
{
    struct request *request = body->request;
    const char *id = NULL;

    TRY(input_text(body, "snapshot_id", FIELD_REQUIRED, MAX_REFERENCE_LENGTH, &id, err));
    if (input_get(body, "template"))
        return input_refuse(body, "snapshot_id", err, "cannot be given with template");
    TRY(db_snapshot_get_source(request->org_id.text, id, &source->snapshot, err));

    const struct snapshot_source_row *snapshot = source->snapshot;
    if (!snapshot)
        return refuse(request, err, NOT_FOUND, "there is no snapshot %s that is ready", id);
    source->template = snapshot->template;
    source->template_digest = snapshot->template_digest;
    source->image_id = snapshot->id;
    source->type = snapshot->type;
    source->default_shape =
        (struct shape){snapshot->vcpu, snapshot->memory_mib, snapshot->disk_mib};
    /* A builder's disk snapshot is an unfinished template, so it starts the way a release does. */
    if (*request->attempt_id.text && source->type == SNAPSHOT_TYPE_DISK)
        source->type = SNAPSHOT_TYPE_TEMPLATE;
    return 0;
}

static int read_shape(const struct input *body, struct vm_source *source, struct error *err)
{
    int64_t min_disk_mib = source->release ? (source->release->min_disk_bytes + MIB(1) - 1) / MIB(1)
                                           : source->snapshot->disk_mib;
    struct shape *shape = &source->shape;
    struct input resources;

    *shape = source->default_shape;
    TRY(input_object(body, "resources", &resources, err));
    TRY(input_integer(&resources, "vcpu", FIELD_OPTIONAL, 1, MAX_VCPUS, &shape->vcpu, err));
    TRY(input_integer(&resources, "memory_mib", FIELD_OPTIONAL, MIN_MEMORY_MIB, MAX_MEMORY_MIB,
                      &shape->memory_mib, err));
    TRY(input_integer(&resources, "disk_mib", FIELD_OPTIONAL, min_disk_mib, MAX_DISK_MIB,
                      &shape->disk_mib, err));
    if (source->type == SNAPSHOT_TYPE_FULL &&
        memcmp(shape, &source->default_shape, sizeof(*shape)) != 0)
        return input_refuse(body, "resources", err,
                            "must be those of a snapshot that holds memory");
    return 0;
}

int vm_source_read(const struct input *body, struct vm_source *source, struct error *err)
{
    source->template = DEFAULT_TEMPLATE;
    TRY(input_text(body, "template", FIELD_OPTIONAL, MAX_REFERENCE_LENGTH, &source->template, err));
    if (input_get(body, "snapshot_id"))
        TRY(find_snapshot(body, source, err));
    else
        TRY(find_release(body->request, source, err));
    return read_shape(body, source, err);
}

void vm_source_done(struct vm_source *source)
{
    release_rows(&source->release);
    release_rows(&source->snapshot);
}
