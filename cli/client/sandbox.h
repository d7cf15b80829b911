/* Making and naming sandboxes, for the commands that do either. */
#pragma once

#include "cli/client/client.h"
#include "lib/id.h"
#include "lib/service/options.h"

/* What the options say of a new sandbox. */
struct create_options {
    const char *template, *name, *vcpu, *memory, *disk;
    const char *snapshot, *idle_timeout, *idle_action, *max_lifetime;
    struct list env, metadata, allow, secrets;
};

/* clang-format off */
#define NETWORK_OPTIONS(allowed, secrets) \
    {"allow", 0, "HOST[:PORT]", "Let it reach a name, *.name, address, range, or all; may be repeated", .values = &(allowed)}, \
    {"secret", 0, "NAME", "Let it use a secret, and reach that secret's hosts; may be repeated", .values = &(secrets)}
#define CREATE_OPTIONS(create) \
    {"template", 't', "NAME", "Template to start from; seed by default", .value = &(create).template}, \
    {"snapshot", 0, "SNAPSHOT", "Snapshot to start from instead", .value = &(create).snapshot}, \
    {"idle-timeout", 0, "DURATION", "Suspend it when it is unused for so long; 6h by default", .value = &(create).idle_timeout}, \
    {"max-lifetime", 0, "DURATION", "Delete it after so long", .value = &(create).max_lifetime}, \
    {"name", 0, "NAME", "A name, which other commands take in place of the id", .value = &(create).name}, \
    {"vcpu", 0, "N", "Virtual CPUs", .value = &(create).vcpu}, \
    {"memory", 0, "MIB", "Memory, in MiB", .value = &(create).memory}, \
    {"disk", 0, "MIB", "Disk, in MiB", .value = &(create).disk}, \
    NETWORK_OPTIONS((create).allow, (create).secrets), \
    {"metadata", 'm', "KEY=VALUE", "Metadata; may be repeated", .values = &(create).metadata}
#define ENV_OPTION(list) \
    {"env", 'e', "NAME[=VALUE]", "A variable, by default with its value here; may be repeated", .values = &(list)}
/* clang-format on */

/* Returns once it is running. One that fails is deleted. */
int sandbox_create(const struct create_options *create, struct id *id, struct error *err)
    MUST_CHECK;
int sandbox_delete(const char *id, struct error *err) MUST_CHECK;
/* From an id, a name, or either end of an id, as long as only one sandbox has it. */
int sandbox_resolve(const char *reference, struct id *id, struct error *err) MUST_CHECK;
/* Whether `part` is enough of either end of an id to stand for it. */
bool is_id_abbreviation(const char *part, const char *id);

/* An option's value as a new number, or null if it was not given. */
json_t *number_option(const char *option, const char *text);
/*
 * A new object from NAME=VALUE options, each value as `encode` gives it. A bare NAME is looked up
 * in the environment.
 */
json_t *pairs_to_object(const struct list *pairs, json_t *(*encode)(const char *value));
