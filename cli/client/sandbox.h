/* Creates sandboxes, deletes them and runs actions on them, for any command that needs to. */
#pragma once

#include "cli/client/client.h"
#include "lib/error.h"
#include "lib/id.h"
#include "lib/json.h"
#include "lib/service/options.h"

/* The command-line options for a new sandbox, as the user typed them. Any may be NULL or empty. */
struct create_options {
    const char *template, *name, *vcpu, *memory, *disk;
    const char *snapshot, *idle_timeout, *idle_action, *max_lifetime;
    struct list env, metadata, allow, secrets;
    json_t *found_secret; /* one more secret, as the API lists it */
};

/* clang-format off */
#define NETWORK_OPTIONS(allowed, secrets) \
    {"allow", 0, "HOST[:PORT]", "Allow access to a name, *.name, address, range, @LIST or all; may be repeated", .values = &(allowed)}, \
    {"secret", 0, "NAME", "Allow use of a secret, and access to its hosts; may be repeated", .values = &(secrets)}
#define LIFETIME_OPTIONS(create) \
    {"idle-timeout", 0, "DURATION", "Suspend the sandbox after it is idle this long; 6h by default", .value = &(create).idle_timeout}, \
    {"max-lifetime", 0, "DURATION", "Delete the sandbox after this long", .value = &(create).max_lifetime}
#define SIZE_OPTIONS(create) \
    {"vcpu", 0, "N", "Virtual CPUs", .value = &(create).vcpu, .synonym = "cpus"}, \
    {"memory", 0, "MIB", "Memory, in MiB", .value = &(create).memory}, \
    {"disk", 0, "MIB", "Disk, in MiB", .value = &(create).disk}
#define CREATE_OPTIONS(create) \
    {"template", 't', "NAME", "Template to start from; seed by default", .value = &(create).template, .synonym = "image"}, \
    {"snapshot", 0, "SNAPSHOT", "Snapshot to start from instead", .value = &(create).snapshot}, \
    LIFETIME_OPTIONS(create), \
    {"name", 0, "NAME", "An unused name, which other commands accept in place of the id", .value = &(create).name}, \
    SIZE_OPTIONS(create), \
    NETWORK_OPTIONS((create).allow, (create).secrets), \
    {"metadata", 'm', "KEY=VALUE", "Metadata; may be repeated", .values = &(create).metadata, .synonym = "label"}
#define ENV_OPTION(list) \
    {"env", 'e', "NAME[=VALUE]", "Set a variable, by default to its local value; may be repeated", .values = &(list)}
/* clang-format on */

/*
 * Sends a request that uses `template`, which may be NULL. A built-in template is made when it is
 * first used, and the API refuses such requests until then, so this repeats the request.
 */
int send_when_template_is_made(const char *template,
                               int (*send)(struct api_request request, struct error *err),
                               struct api_request request, struct error *err) MUST_CHECK;
/*
 * Creates a sandbox and waits until it is running. If it fails to start, it is deleted and `id` is
 * left empty, unless the delete fails too.
 */
int sandbox_create(const struct create_options *create, struct id *id, struct error *err)
    MUST_CHECK;
/* Adds a name, which no other sandbox may have, to the body of a create or an update. */
void sandbox_set_name(json_t *request, const char *name);
/* Deletes a sandbox, and waits until it is gone. */
/* Gives a new reference to the sandbox as the API describes it. */
int sandbox_get(const char *id, json_t **sandbox, struct error *err) MUST_CHECK;
int sandbox_delete(const char *id, struct error *err) MUST_CHECK;
/*
 * Deletes a new sandbox whose set-up has failed, and returns that failure, which is in `err`. `id`
 * is left as by sandbox_create.
 */
int sandbox_abandon(struct id *id, struct error *err) MUST_CHECK;
/*
 * Calls POST /sandboxes/ID:`verb` and waits for the operation to end. Takes `body`, which may be
 * NULL. Unless `result` is NULL, it gets a new reference to the operation's result.
 */
int sandbox_run_action(const char *id, const char *verb, json_t *body, json_t **result,
                       struct error *err) MUST_CHECK;
/* Wakes a sandbox that is paused or suspended. Fails, with advice, if it is stopped. */
int sandbox_wake_if_needed(const char *id, struct error *err) MUST_CHECK;
/*
 * Adds the network policy that --allow and --secret describe to a create request or a build recipe,
 * along with a placeholder variable for each secret.
 */
int sandbox_add_network_policy(const struct create_options *create, json_t *request,
                               struct error *err) MUST_CHECK;
