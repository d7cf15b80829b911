/* The scheduler's statement on the table `sign_ins`. */
#pragma once

#include "db/scheduler/helpers.h"

int db_sign_in_purge_expired(struct error *err) MUST_CHECK;
