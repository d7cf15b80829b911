#include "gateway/enforcer.h"

#include <sys/param.h>

#include "bus/actor.h"
#include "bus/bus.h"
#include "gateway/flow/flow.h"
#include "gateway/http/credentials.h"
#include "lib/net/ca.h"
#include "lib/service/settings.h"
#include "lib/text.h"

/* Longer than a report can be overtaken by a claim that followed it. */
#define UNLISTED_GRACE SECONDS(5)
/* For the claim that brings a new policy, which a report of it may overtake. */
#define OUTDATED_GRACE SECONDS(2)
#define LAPSE_CHECK_MS 1000

struct post {
    struct sandbox sandbox;
    bool unlisted;
    bool faulty; /* its policy could not be put in force */
};

static int receive(struct actor *actor, struct bus_event *event, struct error *err);

static struct actor_type posts = {sizeof(struct post), receive};

static int apply(struct sandbox *sandbox, const struct vm_claim *claim, struct error *err)
{
    const struct sandbox_spec *spec = claim->spec;
    json_auto_t *document = json_parse(spec->network_policy);
    struct policy_path fault;
    struct policy *policy;

    sandbox->id = id_copy(spec->sandbox_id);
    sandbox->org_id = id_copy(spec->org_id);
    sandbox->revision = spec->revision;
    if (spec->network_policy && policy_parse(document, &policy, &fault, err) == 0)
        return sandbox_open(sandbox, claim->vm_id, policy, err);
    /* With no socket in the VM's namespace, its kernel refuses whatever the guest sends. */
    sandbox_close(sandbox);
    return spec->network_policy ? fail_context(err, "network_policy.%s", fault.field) : 0;
}

/* It counts from the publication, so an event that was held up on its way confirms less. */
static void confirm_policy(struct sandbox *sandbox, const struct bus_event *event)
{
    int64_t age_ms = MAX(wall_us() - event->envelope->time_us, 0) / 1000;

    sandbox->confirmed_until = MAX(sandbox->confirmed_until, deadline_in(POLICY_LEASE - age_ms));
}

static bool has_lapsed(const struct sandbox *sandbox)
{
    return now_ms() >= sandbox->confirmed_until;
}

static int hear_claim(struct post *post, struct bus_event *event, struct error *err)
{
    const struct vm_claim *claim = event->body;
    struct sandbox *sandbox = &post->sandbox;
    int result = 0;

    if (claim->spec->revision < sandbox->revision)
        return 0;
    confirm_policy(sandbox, event);
    if (claim->spec->revision > sandbox->revision || post->faulty)
        result = apply(sandbox, claim, err);
    post->faulty = result < 0;

    const struct policy *policy = sandbox->policy;
    bool intercepts = policy && (policy->intercepts_all || policy->credential_rules.count > 0);
    bus_publish(
        (struct publication){NETWORK_READY, claim->vm_id, event_trace_context(event),
                             MESSAGE(network_state, claim->vm_id, sandbox->id.text,
                                     sandbox->revision, .error = result < 0 ? err->message : NULL,
                                     .authority = intercepts ? ca_certificate() : NULL)});
    return result;
}

static int receive(struct actor *actor, struct bus_event *event, struct error *err)
{
    struct post *post = actor->state;

    if (event ? event->kind == VM_RELEASED : post->unlisted) {
        sandbox_close(&post->sandbox);
        post->sandbox.revision = 0;
        actor_exit_when_idle(actor);
        return 0;
    }

    int result = event ? hear_claim(post, event, err) : 0;
    if (has_lapsed(&post->sandbox))
        flows_end(&post->sandbox);
    actor_set_timer(actor, credentials_refresh(&post->sandbox));
    return result;
}

static void note_listed(struct actor *actor)
{
    struct post *post = actor->state;

    post->sandbox.listed_at = now_ms();
    post->unlisted = false;
}

int enforce_deliver(struct bus_event *event, struct error *err UNUSED)
{
    struct actor *actor = actor_get(&posts, event->subject_id.text);

    note_listed(actor);
    actor_post(actor, event);
    return 0;
}

void enforce_announce(void)
{
    bus_publish((struct publication){GATEWAY_STARTED, setting_text(SETTING_NODE_ID),
                                     .body = MESSAGE(announcement)});
}

void enforce_lapses_for_ever(void)
{
    for (;; fiber_sleep(LAPSE_CHECK_MS)) {
        struct actor *actor;

        MAP_EACH (&posts.actors, actor) {
            const struct sandbox *sandbox = &((struct post *)actor->state)->sandbox;

            if (has_lapsed(sandbox) && !LIST_EMPTY(&sandbox->flows))
                actor_set_timer(actor, now_ms());
        }
    }
}

/* Returns whether the VM's present policy is in force here. */
static bool check_listed(const struct activation *listed, const struct bus_event *report)
{
    struct actor *actor = actor_find(&posts, listed->vm_id ?: "");

    if (!actor)
        return !listed->vm_id;

    struct post *post = actor->state;
    struct sandbox *sandbox = &post->sandbox;
    note_listed(actor);
    if (sandbox->revision < listed->policy_revision) {
        sandbox->confirmed_until = MIN(sandbox->confirmed_until, deadline_in(OUTDATED_GRACE));
        return false;
    }
    confirm_policy(sandbox, report);
    return !post->faulty;
}

int enforce_reconcile(struct bus_event *event, struct error *err UNUSED)
{
    static int64_t complete_at;
    const struct node_report *report = event->body;
    bool complete = true;
    struct actor *actor;

    for (const struct activation *const *listed = report->sandboxes; *listed; listed++)
        complete &= check_listed(*listed, event);
    if (!complete && now_ms() > complete_at + UNLISTED_GRACE)
        enforce_announce();
    if (complete || now_ms() > complete_at + UNLISTED_GRACE)
        complete_at = now_ms();

    MAP_EACH (&posts.actors, actor) {
        struct post *post = actor->state;

        post->unlisted = now_ms() > post->sandbox.listed_at + UNLISTED_GRACE;
        if (post->unlisted)
            actor_set_timer(actor, now_ms());
    }
    bus_publish((struct publication){GATEWAY_REPORTED, setting_text(SETTING_NODE_ID),
                                     .body = MESSAGE(announcement)});
    return 0;
}

/* Of the VMs that have served it, the last. */
static struct sandbox *find_sandbox(const char *id)
{
    struct sandbox *found = NULL;
    struct actor *actor;

    MAP_EACH (&posts.actors, actor) {
        struct sandbox *sandbox = &((struct post *)actor->state)->sandbox;

        if (text_equal(sandbox->id.text, id) && (!found || sandbox->revision > found->revision))
            found = sandbox;
    }
    return found;
}

int enforce_hear_credential(struct bus_event *event, struct error *err)
{
    struct sandbox *sandbox = find_sandbox(event->subject_id.text);

    return sandbox ? credentials_receive(sandbox, event->body, err) : 0;
}

int enforce_tell_totals(struct bus_event *event, struct error *err UNUSED)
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
