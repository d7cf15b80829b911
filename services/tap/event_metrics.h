/* Updates the metrics from each event. */
#pragma once

#include "schemas/events.h"

/* Creates the counters that alerts use, at zero, so that their first increase is noticed. */
void event_metrics_start(void);
void event_metrics_record(const struct bus_event *event);
