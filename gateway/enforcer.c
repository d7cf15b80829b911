#include "gateway/enforcer.h"

#include <sys/param.h>

#include "bus/actor.h"
#include "bus/bus.h"
#include "gateway/attach.h"
#include "gateway/flow/flow_table.h"
#include "gateway/secrets/credentials.h"
#include "gateway/upstream/operator_proxy.h"
#include "lib/net/ca.h"
#include "lib/service/settings.h"
#include "lib/text.h"

/*
 * A VM is detached once the node's reports have not listed it for this long. The delay is needed
 * because a report may arrive after a vm.claimed that was published later.
 */
#define UNLISTED_GRACE_PERIOD SECONDS(5)
/* When a report names a newer policy, the vm.claimed that carries it has this long to arrive. */
#define OUTDATED_GRACE_PERIOD SECONDS(2)
#define LEASE_CHECK_INTERVAL_MS 1000
/* For a sandbox that has no policy. It has no rules, and so denies everything. */
#define DEFAULT_POLICY "{}"

struct enforcer {
    struct sandbox sandbox;
    bool unlisted;      /* the node no longer reports the VM */
    bool policy_failed; /* its policy could not be put in force */
};

static int receive(struct actor *actor, struct bus_event *event, struct error *err);

static struct actor_type enforcers = {sizeof(struct enforcer), receive};

static int apply_claim(struct sandbox *sandbox, const struct vm_claim *claim, struct error *err)
{
    const struct sandbox_spec *spec = claim->spec;
    json_auto_t *document = json_parse(spec->network_policy ?: DEFAULT_POLICY);
    struct policy_path bad_field;
    struct policy *policy;

    sandbox->id = id_copy(spec->sandbox_id);
    sandbox->org_id = id_copy(spec->org_id);
    sandbox->revision = spec->revision;
    if (policy_parse(document, &policy, &bad_field, err) == 0)
        return sandbox_attach(sandbox, claim->vm_id, policy, err);
    /* With no socket in the VM's namespace, its kernel refuses whatever the guest sends. */
    sandbox_detach(sandbox);
    return fail_context(err, "network_policy.%s", bad_field.field);
}

/* The lease starts when the event was published, so a delayed event renews it by less. */
static void renew_lease(struct sandbox *sandbox, const struct bus_event *event)
{
    int64_t age_ms = MAX(wall_us() - event->envelope->time_us, 0) / 1000;

    sandbox->lease_expires_at = MAX(sandbox->lease_expires_at, deadline_in(POLICY_LEASE - age_ms));
}

static bool lease_has_expired(const struct sandbox *sandbox)
{
    return now_ms() >= sandbox->lease_expires_at;
}

static bool has_name_rule(const struct list *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        if (policy_rule_has_name(rules->items[i]))
            return true;
    return false;
}

/*
 * Whether some TLS may be intercepted although the policy does not ask for it: a browser's, for its
 * ECH extension, or any to report that an upstream proxy has failed.
 */
static bool may_intercept(const struct policy *policy)
{
    bool allows_any = policy->allows_by_default || policy->allow.count > 0;

    return allows_any && (has_name_rule(&policy->allow) || has_name_rule(&policy->deny) ||
                          policy->proxy.protocol != PROXY_NONE || operator_proxy());
}

/* `failure` is NULL if the claim's policy is in force. */
static void publish_ready(const struct sandbox *sandbox, const struct bus_event *event,
                          const char *failure)
{
    const struct vm_claim *claim = event->body;
    const struct policy *policy = sandbox->policy;
    bool intercepts = policy && (policy->intercepts_all || policy->credential_rules.count > 0);
    bool needs_trust = intercepts || (policy && may_intercept(policy));

    bus_publish((struct publication){NETWORK_READY, claim->vm_id, event_trace_context(event),
                                     MESSAGE(network_state, claim->vm_id, claim->spec->sandbox_id,
                                             claim->spec->revision, .error = failure,
                                             .authority = needs_trust ? ca_certificate() : NULL,
                                             .browsers_only = !intercepts)});
}

static int handle_claim(struct enforcer *enforcer, struct bus_event *event, struct error *err)
{
    const struct vm_claim *claim = event->body;
    struct sandbox *sandbox = &enforcer->sandbox;
    /*
     * Nothing leaves a VM that the gateway is not attached to, which is all that the default policy
     * asks for. The gateway attaches only to audit the denials, so the node need not wait for that.
     */
    bool is_in_force = !claim->spec->network_policy && !sandbox->policy;
    int result = 0;

    if (claim->spec->revision < sandbox->revision)
        return 0;
    renew_lease(sandbox, event);
    if (is_in_force)
        publish_ready(sandbox, event, NULL);
    if (claim->spec->revision > sandbox->revision || enforcer->policy_failed)
        result = apply_claim(sandbox, claim, err);
    enforcer->policy_failed = result < 0 && !is_in_force;
    if (!is_in_force)
        publish_ready(sandbox, event, result < 0 ? err->message : NULL);
    return result;
}

/* `event` is NULL when the actor's timer has fired. */
static int receive(struct actor *actor, struct bus_event *event, struct error *err)
{
    struct enforcer *enforcer = actor->state;

    if (event ? event->kind == VM_RELEASED : enforcer->unlisted) {
        sandbox_detach(&enforcer->sandbox);
        enforcer->sandbox.revision = 0;
        actor_exit_when_idle(actor);
        return 0;
    }

    int result = event ? handle_claim(enforcer, event, err) : 0;
    if (lease_has_expired(&enforcer->sandbox))
        flows_cancel_all(&enforcer->sandbox);
    actor_set_timer(actor, credentials_refresh(&enforcer->sandbox));
    return result;
}

static void mark_listed(struct actor *actor)
{
    struct enforcer *enforcer = actor->state;

    enforcer->sandbox.listed_at = now_ms();
    enforcer->unlisted = false;
}

int enforcer_handle_vm_event(struct bus_event *event, struct error *err UNUSED)
{
    struct actor *actor = actor_get(&enforcers, event->subject_id.text);

    mark_listed(actor);
    actor_post(actor, event);
    return 0;
}

void enforcer_announce_start(void)
{
    bus_publish((struct publication){GATEWAY_STARTED, setting_text(SETTING_NODE_ID),
                                     .body = MESSAGE(announcement)});
}

void enforcer_run_lease_checks(void)
{
    for (;; fiber_sleep(LEASE_CHECK_INTERVAL_MS)) {
        struct actor *actor;

        MAP_EACH (&enforcers.actors, actor) {
            const struct sandbox *sandbox = &((struct enforcer *)actor->state)->sandbox;

            if (lease_has_expired(sandbox) && !LIST_EMPTY(&sandbox->flows))
                actor_set_timer(actor, now_ms());
        }
    }
}

/*
 * Renews the VM's lease if the gateway has the policy that the report names. Returns whether that
 * policy is in force.
 */
static bool reconcile_vm(const struct activation *listed, const struct bus_event *report)
{
    struct actor *actor = actor_find(&enforcers, listed->vm_id ?: "");

    if (!actor)
        return !listed->vm_id;

    struct enforcer *enforcer = actor->state;
    struct sandbox *sandbox = &enforcer->sandbox;
    mark_listed(actor);
    if (sandbox->revision < listed->policy_revision) {
        sandbox->lease_expires_at =
            MIN(sandbox->lease_expires_at, deadline_in(OUTDATED_GRACE_PERIOD));
        return false;
    }
    renew_lease(sandbox, report);
    return !enforcer->policy_failed;
}

int enforcer_handle_node_report(struct bus_event *event, struct error *err UNUSED)
{
    static int64_t all_in_force_at;
    const struct node_report *report = event->body;
    bool all_in_force = true;
    struct actor *actor;

    for (const struct activation *const *listed = report->sandboxes; *listed; listed++)
        all_in_force &= reconcile_vm(*listed, event);
    /* If a vm.claimed seems to have been lost, ask the node to send them all again. */
    if (!all_in_force && now_ms() > all_in_force_at + UNLISTED_GRACE_PERIOD)
        enforcer_announce_start();
    if (all_in_force || now_ms() > all_in_force_at + UNLISTED_GRACE_PERIOD)
        all_in_force_at = now_ms();

    MAP_EACH (&enforcers.actors, actor) {
        struct enforcer *enforcer = actor->state;

        enforcer->unlisted = now_ms() > enforcer->sandbox.listed_at + UNLISTED_GRACE_PERIOD;
        if (enforcer->unlisted)
            actor_set_timer(actor, now_ms());
    }
    bus_publish((struct publication){GATEWAY_REPORTED, setting_text(SETTING_NODE_ID),
                                     .body = MESSAGE(announcement)});
    return 0;
}

/* A sandbox may have had several VMs on this node. Returns the state of the latest, or NULL. */
static struct sandbox *find_sandbox(const char *id)
{
    struct sandbox *found = NULL;
    struct actor *actor;

    MAP_EACH (&enforcers.actors, actor) {
        struct sandbox *sandbox = &((struct enforcer *)actor->state)->sandbox;

        if (text_equal(sandbox->id.text, id) && (!found || sandbox->revision > found->revision))
            found = sandbox;
    }
    return found;
}

/* VMs that boot one template at different sizes have the same id. */
int enforcer_handle_credential(struct bus_event *event, struct error *err)
{
    struct actor *actor;

    MAP_EACH (&enforcers.actors, actor) {
        struct sandbox *sandbox = &((struct enforcer *)actor->state)->sandbox;

        if (text_equal(sandbox->id.text, event->subject_id.text))
            TRY(credentials_receive(sandbox, event->body, err));
    }
    return 0;
}

int enforcer_handle_totals_query(struct bus_event *event, struct error *err UNUSED)
{
    const struct sandbox *sandbox = find_sandbox(event->subject_id.text);
    struct network_totals totals = {0};

    if (sandbox) {
        totals = sandbox->totals;
        totals.tcp_active_connections = sandbox->flow_counts[FLOW_TCP];
        totals.udp_active_mappings = sandbox->flow_counts[FLOW_UDP];
    }
    bus_publish((struct publication){NETWORK_MEASURED, event->subject_id.text,
                                     event_trace_context(event),
                                     MESSAGE_OF(network_totals, &totals)});
    return 0;
}
