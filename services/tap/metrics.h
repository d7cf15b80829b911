/* The metrics of metrics.def, and their page in Prometheus's text format. */
#pragma once

#include "lib/error.h"
#include "lib/list.h"

enum metric {
#define METRIC(name, ...) METRIC_##name,
#include "services/tap/metrics.def"
#undef METRIC
    METRIC_COUNT
};

/*
 * Adds to a counter, sets a gauge, or adds a sample to a histogram. `labels` has a value for each
 * label, as TEXTS makes; all are names, which need no quoting.
 */
void metric_note(enum metric metric, const char *const *labels, double value);
/* Serves /metrics from now on, if the settings give an address. */
int metrics_serve(struct error *err) MUST_CHECK;
