#include "services/api/sandboxes/actions.h"

#include "common/network/policy_edit.h"
#include "common/shape.h"
#include "services/api/http/route.h"
#include "services/api/network/host_lists.h"
#include "services/api/network/policy.h"
#include "services/api/sandboxes/create.h"
#include "services/api/sandboxes/idle_policy.h"
#include "services/api/sandboxes/operations.h"

#define MAX_LABEL_LENGTH 256

/* Like operation_submit, but takes the reference to `arguments`. */
static int submit(struct request *request, enum operation_kind kind, json_t *arguments,
                  struct error *err)
{
    json_auto_t *owned = arguments;

    return operation_submit(request, kind, owned, err);
}

int action_pause(struct request *request, struct error *err)
{
    return operation_submit(request, OP_PAUSE, NULL, err);
}

int action_suspend(struct request *request, struct error *err)
{
    return operation_submit(request, OP_SUSPEND, NULL, err);
}

int action_wake(struct request *request, struct error *err)
{
    return operation_submit(request, OP_WAKE, NULL, err);
}

int action_resume(struct request *request, struct error *err)
{
    return operation_submit(request, OP_RESUME, NULL, err);
}

int action_restore(struct request *request, struct error *err)
{
    return operation_submit(request, OP_RESTORE, NULL, err);
}

int action_stop(struct request *request, struct error *err)
{
    return operation_submit(request, OP_STOP, NULL, err);
}

int action_start(struct request *request, struct error *err)
{
    return operation_submit(request, OP_START, NULL, err);
}

int action_kill(struct request *request, struct error *err)
{
    return operation_submit(request, OP_KILL, NULL, err);
}

int action_delete(struct request *request, struct error *err)
{
    return operation_submit(request, OP_DELETE, NULL, err);
}

int action_checkpoint(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    const char *label = NULL;
    bool is_rolling = false;

    TRY(input_text(&body, "label", FIELD_OPTIONAL, MAX_LABEL_LENGTH, &label, err));
    if (label && (!*label || id_is_valid(label, "snap_")))
        return input_refuse(&body, "label", err, "must not be empty, or look like an id");
    TRY(input_boolean(&body, "rolling", &is_rolling, err));
    if (label && is_rolling)
        return input_refuse(&body, "rolling", err, "cannot be given with label");
    return submit(request, OP_CHECKPOINT,
                  json_pack("{s:s*,s:b}", "label", label, "rolling", is_rolling), err);
}

int action_rollback(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    const char *name = NULL;

    TRY(input_text(&body, "snapshot_name", FIELD_REQUIRED, MAX_LABEL_LENGTH, &name, err));
    return submit(request, OP_ROLLBACK, json_pack("{s:s}", "snapshot_name", name), err);
}

int action_fork(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    const char *name = NULL;
    int64_t count = 1;

    TRY(input_integer(&body, "count", FIELD_OPTIONAL, 1, MAX_COPIES, &count, err));
    TRY(input_text(&body, "snapshot_id", FIELD_OPTIONAL, MAX_LABEL_LENGTH, &name, err));
    TRY(input_metadata(&body, "metadata", err));
    return submit(request, OP_FORK,
                  json_pack("{s:I,s:s*,s:O*}", "count", (json_int_t)count, "snapshot_name", name,
                            "metadata", input_get(&body, "metadata")),
                  err);
}

int action_enable_snapshots(struct request *request, struct error *err)
{
    return submit(request, OP_ENABLE_SNAPSHOTS, json_pack("{s:b}", "rolling", true), err);
}

int action_disable_snapshots(struct request *request, struct error *err)
{
    return submit(request, OP_DISABLE_SNAPSHOTS, json_pack("{s:b}", "rolling", false), err);
}

static int edit_network_policy(struct request *request, const char *action, struct error *err)
{
    struct input body = input_of_body(request);
    AUTO_OWNING_LIST struct list hosts = {0};

    TRY(input_hosts(&body, "hosts", &hosts, err));
    return submit(request, OP_UPDATE,
                  json_pack("{s:o}", "policy_edit", policy_edit_new(action, list_array(&hosts))),
                  err);
}

int action_allow(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    bool replace = false;

    TRY(input_boolean(&body, "replace", &replace, err));
    return edit_network_policy(request, replace ? EDIT_REPLACE : EDIT_ALLOW, err);
}

int action_deny(struct request *request, struct error *err)
{
    return edit_network_policy(request, EDIT_DENY, err);
}

/*
 * Reads a field that is {mode: "set", policy} or {mode: "inherit_template_default"} into `setting`.
 * The second sets the column to null. `has_policy` tells whether it was the first.
 */
static int read_mode(const struct input *body, const char *name, const char *column,
                     json_t *columns, struct input *setting, bool *has_policy, struct error *err)
{
    const char *mode = NULL;

    *has_policy = false;
    TRY(input_object(body, name, setting, err));
    if (!setting->object)
        return 0;
    TRY(input_text(setting, "mode", FIELD_REQUIRED, MAX_LABEL_LENGTH, &mode, err));
    if (text_equal(mode, "inherit_template_default")) {
        json_object_set_new(columns, column, json_null());
        return 0;
    }
    if (!text_equal(mode, "set"))
        return input_refuse(setting, "mode", err, "must be set or inherit_template_default");
    if (!input_get(setting, "policy"))
        return input_refuse(setting, "policy", err, "is required");
    *has_policy = true;
    return 0;
}

static int read_policies(const struct input *body, json_t *columns, struct error *err)
{
    struct input setting;
    json_t *policy = NULL;
    bool has_policy;

    TRY(read_mode(body, "auto_lifecycle", "idle_policy", columns, &setting, &has_policy, err));
    if (has_policy) {
        TRY(idle_policy_read_field(&setting, "policy", &policy, err));
        json_object_set_new(columns, "idle_policy", policy);
    }
    TRY(read_mode(body, "network_policy", "network_policy", columns, &setting, &has_policy, err));
    if (has_policy) {
        TRY(input_network_policy(&setting, "policy", err));
        json_object_set(columns, "network_policy", input_get(&setting, "policy"));
    }
    TRY(input_expected_policy(&setting, "expected", err));
    if (input_get(&setting, "expected"))
        json_object_set(columns, "expected_policy", input_get(&setting, "expected"));
    return 0;
}

static int read_resources(const struct input *body, json_t *columns, struct error *err)
{
    struct input resources;
    int64_t number;

    TRY(input_object(body, "resources", &resources, err));
    if (input_get(&resources, "disk_mib"))
        return input_refuse(&resources, "disk_mib", err, "cannot be changed");
    TRY(input_integer(&resources, "vcpu", FIELD_OPTIONAL, 1, MAX_VCPUS, &number, err));
    TRY(input_integer(&resources, "memory_mib", FIELD_OPTIONAL, MIN_MEMORY_MIB, MAX_MEMORY_MIB,
                      &number, err));
    json_object_update_new(columns, json_pack("{s:O*,s:O*}", "vcpu", input_get(&resources, "vcpu"),
                                              "memory_mib", input_get(&resources, "memory_mib")));
    return 0;
}

/*
 * The operation's arguments are the columns of `sandboxes` to change, with their new values, and
 * two conditions for when it runs: `unique_name`, a name that no other sandbox may have, and
 * `expected_policy`, the network policy that this one must have.
 */
int action_update(struct request *request, struct error *err)
{
    struct input body = input_of_body(request);
    json_auto_t *columns = json_pack("{s:O*,s:O*}", "name", input_get(&body, "name"), "metadata",
                                     input_get(&body, "metadata"));
    const char *name = NULL;
    bool unique_name = false;

    TRY(input_text(&body, "name", FIELD_OPTIONAL, MAX_SANDBOX_NAME_LENGTH, &name, err));
    TRY(input_boolean(&body, "unique_name", &unique_name, err));
    if (unique_name && name)
        json_object_set_new(columns, "unique_name", json_text(name));
    TRY(input_metadata(&body, "metadata", err));
    TRY(read_resources(&body, columns, err));
    TRY(read_policies(&body, columns, err));
    return operation_submit(request, OP_UPDATE, columns, err);
}
