/* An actor for each VM that serves a sandbox, which keeps its policy in force. */
#pragma once

#include "schemas/events.h"

/* Tells the node that this gateway must be told its sandboxes. */
void enforce_announce(void);

/* Handles vm.claimed and vm.released. */
int enforce_deliver(struct bus_event *event, struct error *err);
/* Handles node.reported, which makes up for any of those that was lost. */
int enforce_reconcile(struct bus_event *event, struct error *err);
/* Handlers of credential.sealed and network.queried. */
int enforce_hear_credential(struct bus_event *event, struct error *err);
int enforce_tell_totals(struct bus_event *event, struct error *err);
