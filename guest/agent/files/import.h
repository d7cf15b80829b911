/* Restores files that the host sends from a snapshot, with their modes and owners. */
#pragma once

#include "guest/agent/call.h"

int serve_file_import(struct call *call, struct error *err);
