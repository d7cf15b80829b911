/* Bringing files back from a snapshot, with their modes and owners. */
#pragma once

#include "guest/agent/server.h"

int serve_file_import(struct call *call, struct error *err);
