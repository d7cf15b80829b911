/* The limits of a sandbox's metadata. */
#pragma once

#define MAX_METADATA 64
#define MAX_METADATA_VALUE_LENGTH 1024
#define MAX_METADATA_SIZE 16384
