#include "services/api/sandboxes/create.h"

#include "lib/log.h"
#include "services/api/network/policy.h"
#include "services/api/sandboxes/idle_policy.h"
#include "services/api/sandboxes/source.h"

#define MAX_NAME_LENGTH 256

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

static int check_fields(const struct input *body, struct error *err)
{
    AUTO_OWNING_LIST struct list variables = {0};

    TRY(input_environment(body, "env", &variables, err));
    TRY(input_metadata(body, "metadata", err));
    TRY(input_network_policy(body, "network_policy", err));
    return check_runtime(body, err);
}

int create_commit(const struct create_request *creation, struct operation *operation,
                  struct error *err)
{
    const struct input *body = &creation->body;
    struct request *request = body->request;
    AUTO_VM_SOURCE struct vm_source source = {0};
    AUTO_ROWS struct sandbox_quota_row *exceeded = NULL;
    json_auto_t *idle_policy = NULL;
    int64_t max_lifetime_ms = 0;
    const char *name = NULL;

    TRY(input_text(body, "name", MAY, MAX_NAME_LENGTH, &name, err));
    TRY(check_fields(body, err));
    TRY(idle_policy_read(body, &idle_policy, err));
    TRY(input_duration(body, "max_lifetime", MAY, &max_lifetime_ms, err));
    TRY(vm_source_read(body, &source, err));
    if (source.type == SNAPSHOT_TYPE_TEMPLATE) {
        operation->template_image = id_copy(source.image_id);
        operation->shape = source.shape;
    }

    struct new_sandbox sandbox = {
        .id = operation->sandbox_id.text,
        .org_id = request->org_id.text,
        .operation_id = operation->id.text,
        .name = name,
        .template = source.template,
        .template_digest = source.template_digest,
        .source = source.image_id,
        .source_type = source.type,
        .shape = source.shape,
        .env = input_get(body, "env"),
        .metadata = input_get(body, "metadata"),
        .idle_policy = idle_policy,
        .network_policy = input_get(body, "network_policy"),
        .e2b = creation->e2b,
        .max_lifetime_ms = max_lifetime_ms,
        .term = creation->term,
        .attempt_id = request->attempt_id.text,
    };
    TRY(db_sandbox_insert(&sandbox, &exceeded, err));
    return exceeded ? refuse(request, err, QUOTA_EXCEEDED, "%s", exceeded->refusal) : 0;
}

int create_assign_ids(struct request *request, struct idempotency *claim,
                      struct operation *operation, bool *is_committed, struct error *err)
{
    TRY(idempotency_begin(request, claim, err));
    *operation = (struct operation){
        .id = id_with_prefix("op_", claim->uuid.text),
        .sandbox_id = id_with_prefix("sbx_", claim->uuid.text),
        .kind = OP_CREATE,
        .is_repeat = claim->repeated,
    };
    return operation_is_committed(operation, is_committed, err);
}

int create_await(struct request *request, const struct operation *operation, struct error *err)
{
    struct operation deletion = {id_new("op_"), operation->sandbox_id, OP_DELETE};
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
    AUTO_IDEMPOTENCY struct idempotency claim = {0};
    struct operation operation;
    bool is_committed;

    TRY(create_assign_ids(request, &claim, &operation, &is_committed, err));
    if (!is_committed)
        TRY(create_commit(&(struct create_request){input_of_body(request)}, &operation, err));
    return operation_accept(request, &operation, err);
}
