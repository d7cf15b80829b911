/* SQL that the API and the scheduler must agree on. */
#pragma once

/* Of a row of `nodes`. */
#define NODE_IS_ALIVE "seen_at > now() - interval '10 seconds'"
/* Of a row of `stores`. */
#define STORE_IS_ALIVE "seen_at > now() - interval '30 seconds'"
