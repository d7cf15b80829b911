/* Changes to what is recorded of a sandbox: its metadata, policies and size. */
#pragma once

#include "services/scheduler/lifecycle/transaction.h"

/* Applies the operation's arguments. Returns 1 if it has refused, and so ended, the operation. */
int amend_record(struct change *change, struct error *err) MUST_CHECK;
