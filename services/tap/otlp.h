/*
 * Exports operations as OpenTelemetry traces, using OTLP's JSON encoding over HTTP. A trace's id is
 * the UUID of its operation. It has a root span for the operation, with a child span for each
 * event.
 */
#pragma once

#include "common/trace_spans.h"
#include "schemas/codec/record.h"

/* Both functions do nothing unless --otlp-url is set. */
void otlp_start(void);
void otlp_add(const struct operation_outcome *outcome, const struct trace_span *spans,
              size_t count);
