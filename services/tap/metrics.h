/* Keeps the metrics that metrics.def declares, and serves them in Prometheus's text format. */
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
 * Adds to a counter, sets a gauge, or adds a sample to a histogram. `labels` is a NULL-terminated
 * array with a value for each label. The values must not need escaping.
 */
void metric_record(enum metric metric, const char *const *labels, double value);
/* Starts serving /metrics, if --metrics-address is set. */
int metrics_serve(struct error *err) MUST_CHECK;
