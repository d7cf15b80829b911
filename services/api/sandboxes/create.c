#include "services/api/sandboxes/create.h"

#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/postgres/query.h"
#include "services/api/network/policy.h"
#include "services/api/sandboxes/idle_policy.h"
#include "services/api/sandboxes/source.h"

#define MAX_NAME_LENGTH 256
/* Creates that come faster than this are committed together, and travel on together. */
#define PACE_MS 20

/* A create request that has been checked. */
struct blueprint {
    const char *name;
    struct origin origin;
    json_t *idle_policy;
    int64_t max_lifetime_ms;
};

static void blueprint_done(struct blueprint *blueprint)
{
    origin_done(&blueprint->origin);
    json_decref(blueprint->idle_policy);
}

/* SPACE's `fc` stands for any microVM. */
static int check_runtime(const struct input *body, struct error *err)
{
    const char *runtime = "fc";

    TRY(input_text(body, "runtime", MAY, MAX_NAME_LENGTH, &runtime, err));
    if (text_equal(runtime, "fc") || text_equal(runtime, "firecracker"))
        return 0;
    return input_refuse(body, "runtime", err,
                        "must be fc, which means the microVM that the node runs");
}

static int read_blueprint(struct input body, struct blueprint *blueprint, struct error *err)
{
    AUTO_OWNING_LIST struct list variables = {0};

    TRY(input_text(&body, "name", MAY, MAX_NAME_LENGTH, &blueprint->name, err));
    TRY(input_environment(&body, "env", &variables, err));
    TRY(input_metadata(&body, "metadata", err));
    TRY(input_network_policy(&body, "network_policy", err));
    TRY(check_runtime(&body, err));
    TRY(idle_read(&body, &blueprint->idle_policy, err));
    TRY(input_duration(&body, "max_lifetime", MAY, &blueprint->max_lifetime_ms, err));
    return origin_read(&body, &blueprint->origin, err);
}

int create_commit(const struct creation *creation, struct operation *operation, struct error *err)
{
    AUTO(blueprint_done) struct blueprint blueprint = {0};
    const struct term *term = creation->term ?: &(struct term){.action = "delete"};
    struct input body = creation->body;

    TRY(read_blueprint(body, &blueprint, err));
    if (text_equal(blueprint.origin.source_type, "template")) {
        operation->template_image = id_copy(untyped_text(blueprint.origin.row, 0, "snapshot_id"));
        operation->shape = blueprint.origin.shape;
    }

    AUTO_FREE char *env = json_serialize(input_get(&body, "env"));
    AUTO_FREE char *metadata = json_serialize(input_get(&body, "metadata"));
    AUTO_FREE char *network_policy = json_serialize(input_get(&body, "network_policy"));
    AUTO_FREE char *idle_policy = json_serialize(blueprint.idle_policy);
    AUTO_FREE char *e2b = json_serialize(creation->e2b);
    AUTO_RESULT PGresult *refusal = NULL;

    /*
     * Quotas are judged ahead of the insert, whose refusal would fail the whole execution. The
     * window also sorts by organization, so that replicas lock them in the same order.
     */
    int is_refused = untyped_gather(
        &refusal, err, PACE_MS,
        "WITH asked AS (SELECT *, sandbox_quota_refusal(org_id,"
        "    (row_number() OVER (PARTITION BY org_id ORDER BY place))::int) refusal"
        "  FROM unnest($1::text[], $2::text[], $3::text[], $4::text[],"
        "    $5::text[], $6::text[], $7::text[], $8::int[], $9::int[], $10::int[], $11::jsonb[],"
        "    $12::jsonb[], $13::text[], $14::jsonb[], $15::bigint[], $16::jsonb[], $17::bigint[],"
        "    $18::text[], $19::bigint[], $20::jsonb[], $21::text[]) WITH ORDINALITY"
        "  asked (operation_id, id, org_id, name, template, digest, source, vcpu, memory_mib,"
        "    disk_mib, env, metadata, source_type, idle_policy, max_lifetime_ms, network_policy,"
        "    term_ms, term_action, retention_ms, e2b, attempt_id, place)),"
        " made AS (INSERT INTO sandboxes (id, org_id, state, desired, name, template,"
        "    template_digest, source, vcpu, memory_mib, disk_mib, env, metadata, source_type,"
        "    snapshot_id, idle_policy, max_lifetime_ms, network_policy, term_ms, term_action,"
        "    retention_ms, e2b, attempt_id, rolling)"
        "  SELECT id, org_id, 'creating', 'running', name, template, 'sha256:' || digest, source,"
        "    vcpu, memory_mib, disk_mib, env, metadata, source_type,"
        "    CASE WHEN source_type <> 'template' THEN source END,"
        "    coalesce(idle_policy, default_idle_policy()), nullif(max_lifetime_ms, 0),"
        "    network_policy, term_ms, term_action, nullif(retention_ms, 0), e2b,"
        "    nullif(attempt_id, ''), attempt_id = '' FROM asked WHERE refusal IS NULL"
        "  ON CONFLICT (id) DO NOTHING RETURNING id),"
        " begun AS (INSERT INTO operations (id, sandbox_id, org_id, kind)"
        "  SELECT operation_id, id, org_id, 'create_sandbox' FROM made JOIN asked USING (id))"
        " SELECT place, refusal FROM asked WHERE refusal IS NOT NULL",
        operation->id.text, operation->sandbox_id.text, body.request->org_id.text, blueprint.name,
        blueprint.origin.template, untyped_text(blueprint.origin.row, 0, "digest"),
        untyped_text(blueprint.origin.row, 0, "snapshot_id"), DECIMAL(blueprint.origin.shape.vcpu),
        DECIMAL(blueprint.origin.shape.memory_mib), DECIMAL(blueprint.origin.shape.disk_mib),
        env ?: "{}", metadata ?: "{}", blueprint.origin.source_type, idle_policy,
        DECIMAL(blueprint.max_lifetime_ms), network_policy,
        creation->term ? DECIMAL(term->length_ms) : NULL, term->action, DECIMAL(term->retention_ms),
        e2b, body.request->attempt_id.text);
    if (is_refused <= 0)
        return is_refused;
    return refuse(body.request, err, QUOTA_EXCEEDED, "%s", untyped_text(refusal, 0, "refusal"));
}

int create_claim(struct request *request, struct claim *claim, struct operation *operation,
                 struct error *err)
{
    TRY(claim_take(request, claim, err));
    *operation = (struct operation){id_with_prefix("op_", claim->uuid.text),
                                    id_with_prefix("sbx_", claim->uuid.text), "create_sandbox",
                                    claim->repeated};
    return operation_exists(operation, err);
}

int create_await(struct request *request, const struct operation *operation, struct error *err)
{
    struct operation deletion = {id_new("op_"), operation->sandbox_id, "delete_sandbox"};
    int result = operation_await(request, operation, NULL, err);
    struct error undeleted;

    if (result < 0 && result != -ECANCELED &&
        (operation_commit(request, &deletion, NULL, &undeleted) < 0 ||
         operation_follow(request, &deletion, 0, NULL, &undeleted) < 0))
        log_warning("delete %s, which did not start: %s", deletion.sandbox_id.text,
                    undeleted.message);
    return result;
}

int sandbox_create(struct request *request, struct error *err)
{
    AUTO_CLAIM struct claim claim = {0};
    struct operation operation;
    int made;

    TRY(made = create_claim(request, &claim, &operation, err));
    if (!made)
        TRY(create_commit(&(struct creation){input_of_body(request)}, &operation, err));
    return operation_accept(request, &operation, err);
}
