#include "gateway/enforce.h"

#include "bus/bus.h"

/* With no socket listening in the VM's namespace, its kernel refuses whatever the guest sends. */
int enforce_policy(struct bus_event *event, struct error *err UNUSED)
{
    const struct vm_claim *claim = event->body;
    const struct sandbox_spec *spec = claim->spec;

    bus_publish((struct publication){
        NETWORK_READY, claim->vm_id, event_lineage(event),
        MESSAGE(network_state, claim->vm_id, spec->sandbox_id, spec->revision,
                .error = spec->network_policy ? "this gateway lets nothing out" : NULL)});
    return 0;
}
