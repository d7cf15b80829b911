/* Recording the nodes, and squaring what each holds with what it should. */
#pragma once

#include "schemas/events.h"

/* Handles node.reported. */
int nodes_hear_report(struct bus_event *event, struct error *err);
