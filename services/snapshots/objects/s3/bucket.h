/* Object storage in an S3 bucket. Modification times have a resolution of one second. */
#pragma once

#include "services/snapshots/objects/backend.h"

#define S3_SCHEME "s3://"

extern const struct object_backend s3_backend;
