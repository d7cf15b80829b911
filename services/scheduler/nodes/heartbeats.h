/*
 * Records each node's periodic report, and reconciles the VMs that it lists with the sandboxes that
 * the database has on that node.
 */
#pragma once

#include "schemas/events.h"

/* Handles node.reported. */
int heartbeats_handle_report(struct bus_event *event, struct error *err);
