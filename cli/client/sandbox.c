#include "cli/client/sandbox.h"

#include "cli/client/arguments.h"
#include "cli/client/client.h"
#include "cli/client/lookup.h"
#include "cli/client/network.h"
#include "cli/client/progress.h"
#include "common/network/policy_shorthand.h"
#include "lib/async/fiber.h"

int sandbox_add_network_policy(const struct create_options *create, json_t *request,
                               struct error *err)
{
    AUTO_OWNING_LIST struct list hosts = {0};
    json_auto_t *secrets = json_array();

    TRY(hosts_resolve(list_array(&create->allow), "--allow: ", &hosts, err));
    if (create->found_secret)
        json_array_append(secrets, create->found_secret);
    for (size_t i = 0; i < create->secrets.count; i++) {
        json_t *secret = NULL;

        TRY(secret_find(create->secrets.items[i], &secret, err));
        json_array_append_new(secrets, secret);
    }
    return policy_shorthand_apply(list_array(&hosts), secrets, request, err);
}

void sandbox_set_name(json_t *request, const char *name)
{
    if (id_is_valid(name, "sbx_"))
        usage_error("a name that looks like an id would never be looked up; choose another");
    json_object_set_new(request, "name", json_text(name));
    json_object_set_new(request, "unique_name", json_boolean(*name));
}

static int make_create_request(const struct create_options *create, json_t **request,
                               struct error *err)
{
    struct id snapshot;

    if (create->snapshot)
        TRY(snapshot_resolve(create->snapshot, NULL, &snapshot, err));
    *request = json_pack("{s:o,s:o,s:o,s:o}", "template", json_text(create->template), "env",
                         pairs_to_object(&create->env, json_string), "metadata",
                         metadata_options(&create->metadata), "resources",
                         resource_options(create->vcpu, create->memory, create->disk));
    json_object_update_new(*request, json_pack("{s:s*,s:o,s:s*,s:o}", "snapshot_id",
                                               create->snapshot ? snapshot.text : NULL,
                                               "idle_timeout", json_text(create->idle_timeout),
                                               "idle_action", create->idle_action, "max_lifetime",
                                               json_text(create->max_lifetime)));
    if (create->name)
        sandbox_set_name(*request, create->name);
    return sandbox_add_network_policy(create, *request, err);
}

int send_when_template_is_made(const char *template,
                               int (*send)(struct api_request request, struct error *err),
                               struct api_request request, struct error *err)
{
    bool wait_for_template = template_is_not_made_yet(template);
    json_auto_t *body = request.body;

    if (wait_for_template)
        fprintf(stderr,
                "The %s template is being made. This happens once, and takes a few minutes.\n",
                template);

    SHOW_PROGRESS(wait_for_template ? "Making the template" : NULL);
    for (;;) {
        request.body = json_incref(body);

        int result = send(request, err);
        if (!wait_for_template || result != -EAGAIN || client_caught_signal)
            return result;
        fiber_sleep(SECONDS(1));
    }
}

int sandbox_create(const struct create_options *create, struct id *id, struct error *err)
{
    json_auto_t *request = NULL;
    json_auto_t *operation = NULL;

    TRY(make_create_request(create, &request, err));

    SHOW_PROGRESS("Creating the sandbox");
    int result = send_when_template_is_made(
        create->template, client_run_operation,
        (struct api_request){"POST", "/sandboxes", json_incref(request), .reply = &operation}, err);
    *id = id_copy(json_get_text(operation, "target_id"));
    return result < 0 && operation ? sandbox_abandon(id, err) : result;
}

int sandbox_abandon(struct id *id, struct error *err)
{
    struct error cleanup_error;

    if (sandbox_delete(id->text, &cleanup_error) < 0)
        return fail_context(err, "%s", id->text);
    *id->text = '\0';
    return failed(err);
}

int sandbox_delete(const char *id, struct error *err)
{
    SHOW_PROGRESS("Deleting the sandbox");

    return client_run_operation((struct api_request){"DELETE", API_PATH("/sandboxes/%s", id)}, err);
}

int sandbox_get(const char *id, json_t **sandbox, struct error *err)
{
    return client_call((struct api_request){"GET", API_PATH("/sandboxes/%s", id), .reply = sandbox},
                       err);
}

int sandbox_run_action(const char *id, const char *verb, json_t *body, json_t **result,
                       struct error *err)
{
    json_auto_t *operation = NULL;
    char label[64];
    SHOW_PROGRESS(FORMAT(label, "Waiting for the %s", verb));

    TRY(client_run_operation((struct api_request){"POST", API_PATH("/sandboxes/%s:%s", id, verb),
                                                  body, .reply = &operation},
                             err));
    if (result)
        *result = json_incref(json_object_get(operation, "result"));
    return 0;
}

int sandbox_wake_if_needed(const char *id, struct error *err)
{
    json_auto_t *sandbox = NULL;

    TRY(sandbox_get(id, &sandbox, err));

    const char *state = json_get_text(sandbox, "state");
    if (text_equal(state, "stopped"))
        return fail(err, EINVAL, "the sandbox is stopped; boot it with berth start %s",
                    json_get_text(sandbox, "name") ?: id);
    if (text_is_one_of(state, TEXTS("pausing", "paused", "suspending", "suspended")))
        return sandbox_run_action(id, "wake", NULL, NULL, err);
    return 0;
}
