#include "services/api/sandboxes/source.h"

#include <string.h>

#include "common/shape.h"
#include "common/template.h"
#include "services/api/templates/templates.h"

static int read_shape(const struct input *body, struct origin *origin, struct error *err)
{
    const PGresult *release = origin->row;
    int64_t least_disk_mib = (untyped_integer(release, 0, "size_bytes") + MIB(1) - 1) / MIB(1);
    struct shape *shape = &origin->shape;
    struct input resources;

    *shape = (struct shape){untyped_integer(release, 0, "vcpu"),
                            untyped_integer(release, 0, "memory_mib"),
                            untyped_integer(release, 0, "disk_mib")};

    const struct shape usual = *shape;
    TRY(input_object(body, "resources", &resources, err));
    TRY(input_integer(&resources, "vcpu", MAY, 1, MAX_VCPUS, &shape->vcpu, err));
    TRY(input_integer(&resources, "memory_mib", MAY, MIN_MEMORY_MIB, MAX_MEMORY_MIB,
                      &shape->memory_mib, err));
    TRY(input_integer(&resources, "disk_mib", MAY, least_disk_mib, MAX_DISK_MIB, &shape->disk_mib,
                      err));
    if (text_equal(origin->source_type, "full") && memcmp(shape, &usual, sizeof(usual)) != 0)
        return input_refuse(body, "resources", err,
                            "must be those of a snapshot that holds memory");
    return 0;
}

static int find_snapshot(const struct input *body, struct origin *origin, struct error *err)
{
    const char *id = NULL;
    int found;

    TRY(input_text(body, "snapshot_id", MUST, MAX_REFERENCE_LENGTH, &id, err));
    if (input_get(body, "template"))
        return input_refuse(body, "snapshot_id", err, "cannot be given with template");
    TRY(found = untyped_query(NULL, &origin->row, err,
                              "SELECT *, id snapshot_id, disk_mib::bigint << 20 size_bytes,"
                              "  replace(template_digest, 'sha256:', '') digest"
                              " FROM snapshots WHERE id = $1 AND org_id = $2 AND state = 'ready'",
                              id, body->request->org_id.text));
    if (!found)
        return refuse(body->request, err, NOT_FOUND, "there is no snapshot %s that is ready", id);
    origin->template = untyped_text(origin->row, 0, "template");
    origin->source_type = untyped_text(origin->row, 0, "type");
    /* A builder's disk is a template in the making, and starts as the release will. */
    if (*body->request->attempt_id.text && text_equal(origin->source_type, "disk"))
        origin->source_type = "template";
    return 0;
}

int origin_read(const struct input *body, struct origin *origin, struct error *err)
{
    *origin = (struct origin){DEFAULT_TEMPLATE, input_get(body, "snapshot_id") != NULL,
                              .source_type = "template"};
    TRY(input_text(body, "template", MAY, MAX_REFERENCE_LENGTH, &origin->template, err));
    TRY(origin->is_snapshot ? find_snapshot(body, origin, err)
                            : template_resolve(body->request, origin->template, &origin->row, err));
    return read_shape(body, origin, err);
}

void origin_done(struct origin *origin)
{
    PQclear(origin->row);
}
