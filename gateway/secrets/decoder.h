/* Decompresses gzip, deflate, Brotli and zstd, a little at a time. */
#pragma once

#include <stdbool.h>

#include "lib/buffer.h"
#include "lib/error.h"

#define AUTO_DECODER AUTO(release_decoder)

struct decoder;

/* `encoding` is a name as in Content-Encoding. Fails with -EPROTO for an unknown one. */
int decoder_new(const char *encoding, struct decoder **decoder, struct error *err) MUST_CHECK;
void release_decoder(struct decoder **decoder);
/* Returns the memory that it is using. That depends on the input, and may be 17 MiB. */
size_t decoder_memory(const struct decoder *decoder);

/* Consumes input, and appends some output. It appends none only if it needs more input. */
int decoder_run(struct decoder *decoder, struct buffer *in, struct buffer *out, struct error *err)
    MUST_CHECK;
/* Fails if the input so far does not end where compressed data may end. */
int decoder_check_end(const struct decoder *decoder, struct error *err) MUST_CHECK;
