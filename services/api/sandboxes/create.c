#include "services/api/sandboxes/create.h"

#include "lib/log.h"
#include "services/api/network/policy.h"
#include "services/api/sandboxes/idle_policy.h"
#include "services/api/sandboxes/source.h"

/* SPACE calls its microVM runtime `fc`. Here that means whichever VMM the node uses. */
static int check_runtime(const struct input *body, struct error *err)
{
    const char *runtime = "fc";

    TRY(input_text(body, "runtime", FIELD_OPTIONAL, MAX_SANDBOX_NAME_LENGTH, &runtime, err));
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

int create_commit(const struct create_request *create, struct operation *operation,
                  struct error *err)
{
    const struct input *body = &create->body;
    struct request *request = body->request;
    AUTO_VM_SOURCE struct vm_source source = {0};
    AUTO_ROWS struct sandbox_refusal_row *refusal = NULL;
    json_auto_t *idle_policy = NULL;
    int64_t max_lifetime_ms = 0;
    const char *name = NULL;
    bool unique_name = false;

    TRY(input_text(body, "name", FIELD_OPTIONAL, MAX_SANDBOX_NAME_LENGTH, &name, err));
    TRY(input_boolean(body, "unique_name", &unique_name, err));
    TRY(check_fields(body, err));
    TRY(idle_policy_read(body, &idle_policy, err));
    TRY(input_duration(body, "max_lifetime", FIELD_OPTIONAL, &max_lifetime_ms, err));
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
        .unique_name = unique_name && name,
        .template = source.template,
        .template_digest = source.template_digest,
        .source = source.image_id,
        .source_type = source.type,
        .shape = source.shape,
        .env = input_get(body, "env"),
        .metadata = input_get(body, "metadata"),
        .idle_policy = idle_policy,
        .network_policy = input_get(body, "network_policy"),
        .e2b = create->e2b,
        .max_lifetime_ms = max_lifetime_ms,
        .term = create->term,
        .attempt_id = request->attempt_id.text,
    };
    TRY(db_sandbox_insert(&sandbox, &refusal, err));
    if (refusal && refusal->name_is_taken)
        return refuse(request, err, CONFLICT,
                      "name: a sandbox is named '%s' already; delete it, or choose another name",
                      name);
    return refusal ? refuse(request, err, QUOTA_EXCEEDED, "%s", refusal->quota) : 0;
}

int create_assign_ids(struct request *request, struct idempotency *idempotency,
                      struct operation *operation, bool *is_committed, struct error *err)
{
    TRY(idempotency_begin(request, idempotency, err));
    *operation = (struct operation){
        .id = id_with_prefix("op_", idempotency->uuid.text),
        .sandbox_id = id_with_prefix("sbx_", idempotency->uuid.text),
        .kind = OP_CREATE,
        .is_repeat = idempotency->repeated,
    };
    return operation_is_committed(operation, is_committed, err);
}

static int start_deletion(struct request *request, struct id sandbox_id, struct error *err)
{
    struct operation deletion = {id_new("op_"), sandbox_id, OP_DELETE};

    TRY(operation_commit(request, &deletion, NULL, err));
    return operation_follow(request, &deletion, 0, NULL, err);
}

int create_await(struct request *request, const struct operation *operation, struct error *err)
{
    int result = operation_await(request, operation, NULL, err);
    struct error delete_err;

    if (result < 0 && result != -ECANCELED &&
        start_deletion(request, operation->sandbox_id, &delete_err) < 0)
        log_warning("delete %s, which did not start: %s", operation->sandbox_id.text,
                    delete_err.message);
    return result;
}

int sandbox_create(struct request *request, struct error *err)
{
    AUTO_IDEMPOTENCY struct idempotency idempotency = {0};
    struct operation operation;
    bool is_committed;

    TRY(create_assign_ids(request, &idempotency, &operation, &is_committed, err));
    if (!is_committed) {
        struct create_request create = {input_of_body(request)};

        TRY(input_apply_policy_shorthand(&create.body, err));
        TRY(create_commit(&create, &operation, err));
    }
    return operation_accept(request, &operation, err);
}
