#include "services/api/create.h"

#include "lib/alloc.h"
#include "schemas/record.h"
#include "schemas/template.h"
#include "services/api/idempotency.h"
#include "services/api/input.h"
#include "services/api/operations.h"
#include "services/api/templates.h"

#define LONGEST_NAME 256
#define LONGEST_REFERENCE 384

/* A create request that has been checked. */
struct blueprint {
    const char *name, *template;
    PGresult *release;
    struct shape shape;
};

static void blueprint_done(struct blueprint *blueprint)
{
    PQclear(blueprint->release);
}

/* SPACE's `fc` stands for any microVM. */
static int check_runtime(const struct input *body, struct error *err)
{
    const char *runtime = "fc";

    TRY(input_text(body, "runtime", MAY, LONGEST_NAME, &runtime, err));
    if (text_equal(runtime, "fc") || text_equal(runtime, "firecracker"))
        return 0;
    return input_refuse(body, "runtime", err,
                        "must be fc, which means the microVM that the node runs");
}

static int read_shape(const struct input *body, struct blueprint *blueprint, struct error *err)
{
    const PGresult *release = blueprint->release;
    int64_t least_disk_mib = (db_integer(release, 0, "size_bytes") + MIB(1) - 1) / MIB(1);
    struct shape *shape = &blueprint->shape;
    struct input resources;

    *shape = (struct shape){db_integer(release, 0, "vcpu"), db_integer(release, 0, "memory_mib"),
                            db_integer(release, 0, "disk_mib")};
    TRY(input_object(body, "resources", &resources, err));
    TRY(input_integer(&resources, "vcpu", MAY, 1, 32, &shape->vcpu, err));
    TRY(input_integer(&resources, "memory_mib", MAY, 512, 8192, &shape->memory_mib, err));
    return input_integer(&resources, "disk_mib", MAY, least_disk_mib, 131072, &shape->disk_mib,
                         err);
}

static int read_blueprint(struct request *request, struct blueprint *blueprint, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_OWNING_LIST struct list variables = {0};

    blueprint->template = DEFAULT_TEMPLATE;
    TRY(input_text(&body, "name", MAY, LONGEST_NAME, &blueprint->name, err));
    TRY(input_text(&body, "template", MAY, LONGEST_REFERENCE, &blueprint->template, err));
    TRY(input_environment(&body, "env", &variables, err));
    TRY(input_metadata(&body, "metadata", err));
    TRY(check_runtime(&body, err));
    TRY(template_resolve(request, blueprint->template, &blueprint->release, err));
    return read_shape(&body, blueprint, err);
}

static int commit(struct request *request, const struct operation *operation, struct error *err)
{
    AUTO(blueprint_done) struct blueprint blueprint = {0};
    struct input body = input_of_body(request);

    TRY(read_blueprint(request, &blueprint, err));

    AUTO_FREE char *env = json_serialize(input_get(&body, "env"));
    AUTO_FREE char *metadata = json_serialize(input_get(&body, "metadata"));
    return db_query(NULL, NULL, err,
                    "WITH made AS (INSERT INTO sandboxes (id, org_id, state, desired, name, "
                    "template, template_digest,"
                    "    source, vcpu, memory_mib, disk_mib, env, metadata)"
                    "  VALUES ($2, $3, 'creating', 'running', $4, $5, 'sha256:' || $6, $7, $8, $9, "
                    "$10, $11, $12)"
                    "  ON CONFLICT DO NOTHING RETURNING id)"
                    " INSERT INTO operations (id, sandbox_id, org_id, kind) SELECT $1, id, $3, "
                    "'create_sandbox' FROM made",
                    operation->id.text, operation->sandbox_id.text, request->org_id.text,
                    blueprint.name, blueprint.template, db_text(blueprint.release, 0, "digest"),
                    db_text(blueprint.release, 0, "snapshot_id"), DECIMAL(blueprint.shape.vcpu),
                    DECIMAL(blueprint.shape.memory_mib), DECIMAL(blueprint.shape.disk_mib),
                    env ?: "{}", metadata ?: "{}");
}

int sandbox_create(struct request *request, struct error *err)
{
    AUTO_CLAIM struct claim claim = {0};
    int made = 0;

    TRY(claim_take(request, &claim, err));

    struct operation operation = {id_with_prefix("op_", claim.uuid.text),
                                  id_with_prefix("sbx_", claim.uuid.text), "create_sandbox"};
    if (claim.repeated)
        TRY(made = db_query(NULL, NULL, err, "SELECT FROM operations WHERE id = $1",
                            operation.id.text));
    if (!made)
        TRY(commit(request, &operation, err));
    return operation_accept(request, &operation, err);
}
