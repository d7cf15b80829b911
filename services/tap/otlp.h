/*
 * Exporting operations as OpenTelemetry traces, by OTLP over HTTP in JSON. A trace's id is the UUID
 * of its operation. It has one span for the whole, and under that one for each hop.
 */
#pragma once

#include "common/trace_spans.h"
#include "schemas/codec/record.h"

/* Both do nothing unless the settings name a collector. */
void otlp_start(void);
void otlp_add(const struct operation_outcome *outcome, const struct trace_span *hops, size_t count);
