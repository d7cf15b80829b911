/* An actor for each VM that serves a sandbox, which keeps its policy in force. */
#pragma once

#include "schemas/events.h"

/* Tells the node that this gateway must be told its sandboxes. */
void enforce_announce(void);

/* Handles vm.claimed and vm.released. */
int enforce_deliver(struct bus_event *event, struct error *err);
/* Cuts the connections of each sandbox whose policy the node has not confirmed in time. */
void enforce_lapses_for_ever(void);
/* Handles node.reported, which confirms policies and makes up for any event that was lost. */
int enforce_reconcile(struct bus_event *event, struct error *err);
/* Handlers of credential.sealed and network.queried. */
int enforce_hear_credential(struct bus_event *event, struct error *err);
int enforce_tell_totals(struct bus_event *event, struct error *err);
