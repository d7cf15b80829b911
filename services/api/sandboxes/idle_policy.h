/* Idle policies, from the ways in which a request may put one to `sandboxes.idle_policy`. */
#pragma once

#include "db/expressions.h"
#include "services/api/http/input.h"

/* Of a row `s` of `sandboxes`. The first two are NULL unless it has one stage, on access. */
#define SOLE_STAGE(member) \
    "CASE WHEN jsonb_path_query_array(s.idle_policy, '$.stages[*].clock') = '[\"access_idle\"]'" \
    " THEN s.idle_policy #>> '{stages,0," member "}' END"
#define IDLE_TIMEOUT "trim_scale((" SOLE_STAGE("at_ms") ")::numeric / 1000) || 's'"
#define EXPIRES_AT \
    "least(s.term_ends_at, " LIFETIME_ENDS_AT ", (SELECT min(" STAGE_DUE_AT ") FROM " IDLE_STAGES \
    " WHERE " STAGE_APPLIES "))"

/* From idle_timeout and idle_action, or auto_lifecycle. `policy` is left alone if none is given. */
int idle_read(const struct input *body, json_t **policy, struct error *err) MUST_CHECK;
/* From a field in the form of auto_lifecycle. */
int idle_read_stages(const struct input *input, const char *name, json_t **policy,
                     struct error *err) MUST_CHECK;

/* The route :set_timeout. */
int idle_set_timeout(struct request *request, struct error *err);
