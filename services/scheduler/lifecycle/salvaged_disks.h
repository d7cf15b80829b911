/*
 * Records the disk of an ended VM, which its node has sealed as a snapshot. The node waits for the
 * answer before it reports the VM's end, so the recovery can boot that disk.
 */
#pragma once

#include "schemas/events.h"

/* Handles sandbox.superseded, and answers with sandbox.salvaged. */
int salvaged_disks_handle_event(struct bus_event *event, struct error *err);
