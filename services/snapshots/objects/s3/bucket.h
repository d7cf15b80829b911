/* Object storage in an S3 bucket. Modification times have a resolution of one second. */
#pragma once

#include "common/storage/store.h"
#include "services/snapshots/objects/backend.h"

extern const struct object_backend s3_backend;
