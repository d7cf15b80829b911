/* What each event means for the metrics. */
#pragma once

#include "schemas/events.h"

/* Makes the counters that alerts watch exist at zero, so that their first rise is seen. */
void measure_start(void);
void measure_event(const struct bus_event *event);
