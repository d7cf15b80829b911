/* Counts the memory that a sandbox's HTTP/2 streams and decompressors use, so it can be limited. */
#pragma once

#include "gateway/sandbox/sandbox.h"

/* Above this, HTTP/2 connections stop reading until they have passed on what they have. */
#define MAX_BUFFERED_MEMORY MIB(64)
/* Above this, decompression fails. */
#define MAX_CHARGED_MEMORY MIB(128)

/* One user's share. Set it to 0 before it goes away. */
struct memory_charge {
    struct sandbox *sandbox;
    size_t bytes;
};

static inline void memory_charge_set(struct memory_charge *charge, size_t bytes)
{
    charge->sandbox->charged_memory += bytes - charge->bytes;
    charge->bytes = bytes;
}
