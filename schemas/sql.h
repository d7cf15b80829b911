/* SQL that the API and the scheduler must agree on. */
#pragma once

/* Of a row of `nodes`. */
#define NODE_IS_ALIVE "seen_at > now() - interval '10 seconds'"
