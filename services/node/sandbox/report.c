#include "services/node/sandbox/report.h"

#include "lib/log.h"
#include "schemas/report_events.h"
#include "services/node/host/lease.h"
#include "services/node/host/node.h"
#include "services/node/sandbox/vm_record.h"

void sandbox_publish_report(const struct sandbox *sandbox, struct trace_context trace)
{
    struct message report = MESSAGE_OF(sandbox_report, sandbox->report);
    enum event_kind kind;

    trace.org_id = sandbox->spec->org_id;
    if (report_event_for_state(sandbox->report->state, &kind))
        bus_publish((struct publication){kind, sandbox->spec->sandbox_id, trace, report});
}

void sandbox_save_record(const struct sandbox *sandbox)
{
    const struct vm *vm = sandbox->vm;
    struct vm_record record = {.spec = sandbox->spec,
                               .report = sandbox->report,
                               .machine = vm->machine,
                               .snapshot_id = vm->snapshot_id.text,
                               .latest_id = *vm->latest_id.text ? vm->latest_id.text : NULL,
                               .tenure = lease_tenure(),
                               .policy_revision = sandbox->policy_revision};
    struct error err;

    if (vm_record_save(vm, &record, &err) < 0)
        log_error("%s would not outlive a restart of this service: %s", sandbox->spec->sandbox_id,
                  err.message);
}

void sandbox_set_report(struct sandbox *sandbox, struct sandbox_report report)
{
    /* An adopted VM can end before the node has chosen its own machine. */
    const struct machine *machine = sandbox->vm ? sandbox->vm->machine : node.machine;
    AUTO_FREE char *name = sandbox->vm ? machine_name(machine, machine->build) : NULL;
    AUTO_RECORD const struct sandbox_report *previous = sandbox->report;

    report.sandbox_id = sandbox->spec->sandbox_id;
    report.revision = sandbox->spec->revision;
    report.generation = sandbox->spec->generation;
    report.runtime = machine ? machine->runtime : NULL;
    report.accelerator = machine ? machine->accelerator : NULL;
    report.machine = name;
    sandbox->report = record_copy(MESSAGE_OF(sandbox_report, &report));
    if (sandbox->vm)
        sandbox_save_record(sandbox);
}

void sandbox_report(struct sandbox *sandbox, struct sandbox_report report,
                    struct trace_context trace)
{
    sandbox_set_report(sandbox, report);
    sandbox_publish_report(sandbox, trace);
}
