#include "gateway/secrets/decoder.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <malloc.h>
#include <strings.h>
#include <zlib.h>
#include <zstd.h>

#include "lib/alloc.h"

#define OUTPUT_SIZE KIB(64)
/* Added to zlib's window size, this makes it accept a gzip header as well as its own. */
#define DETECT_HEADER 32
#define ZLIB_MEMORY KIB(48)
/* RFC 9659 limits the window in HTTP to 8 MiB. */
#define MAX_ZSTD_WINDOW_LOG 23

enum step { STEP_UNFINISHED, STEP_FINISHED, STEP_FAILED };

/* What a step has left of its input, and of the space for its output. */
struct cursor {
    const uint8_t *in;
    size_t in_length;
    uint8_t *out;
    size_t out_length;
};

struct format {
    const char *name;
    void *(*open)(void);
    enum step (*step)(void *state, struct cursor *cursor);
    size_t (*memory)(const void *state);
    void (*close)(void *state);
};

struct decoder {
    const struct format *format;
    void *state; /* NULL between the members of a file, of which there may be several */
};

static void *zlib_open(void)
{
    z_stream *stream = NEW(z_stream);

    if (inflateInit2(stream, MAX_WBITS + DETECT_HEADER) != Z_OK)
        abort();
    return stream;
}

static enum step zlib_step(void *state, struct cursor *cursor)
{
    z_stream *stream = state;

    stream->next_in = cursor->in;
    stream->avail_in = cursor->in_length;
    stream->next_out = cursor->out;
    stream->avail_out = cursor->out_length;

    int result = inflate(stream, Z_SYNC_FLUSH);
    cursor->in_length = stream->avail_in;
    cursor->out_length = stream->avail_out;
    if (result == Z_STREAM_END)
        return STEP_FINISHED;
    return result == Z_OK || result == Z_BUF_ERROR ? STEP_UNFINISHED : STEP_FAILED;
}

static size_t zlib_memory(const void *state UNUSED)
{
    return ZLIB_MEMORY;
}

static void zlib_close(void *state)
{
    inflateEnd(state);
    free(state);
}

struct brotli {
    BrotliDecoderState *state;
    size_t memory;
};

static void *brotli_allocate(void *brotli, size_t size)
{
    void *block = xmalloc(size);

    ((struct brotli *)brotli)->memory += malloc_usable_size(block);
    return block;
}

static void brotli_free(void *brotli, void *block)
{
    ((struct brotli *)brotli)->memory -= malloc_usable_size(block);
    free(block);
}

static void *brotli_open(void)
{
    struct brotli *brotli = NEW(struct brotli);

    brotli->state = BrotliDecoderCreateInstance(brotli_allocate, brotli_free, brotli);
    return brotli;
}

static enum step brotli_step(void *state, struct cursor *cursor)
{
    BrotliDecoderResult result =
        BrotliDecoderDecompressStream(((struct brotli *)state)->state, &cursor->in_length,
                                      &cursor->in, &cursor->out_length, &cursor->out, NULL);

    if (result == BROTLI_DECODER_RESULT_SUCCESS)
        return STEP_FINISHED;
    return result == BROTLI_DECODER_RESULT_ERROR ? STEP_FAILED : STEP_UNFINISHED;
}

static size_t brotli_memory(const void *state)
{
    return ((const struct brotli *)state)->memory;
}

static void brotli_close(void *state)
{
    BrotliDecoderDestroyInstance(((struct brotli *)state)->state);
    free(state);
}

static void *zstd_open(void)
{
    ZSTD_DCtx *context = check_allocation(ZSTD_createDCtx());

    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, MAX_ZSTD_WINDOW_LOG);
    return context;
}

static enum step zstd_step(void *state, struct cursor *cursor)
{
    ZSTD_inBuffer in = {cursor->in, cursor->in_length};
    ZSTD_outBuffer out = {cursor->out, cursor->out_length};
    size_t result = ZSTD_decompressStream(state, &out, &in);

    cursor->in_length -= in.pos;
    cursor->out_length -= out.pos;
    if (ZSTD_isError(result))
        return STEP_FAILED;
    return result == 0 ? STEP_FINISHED : STEP_UNFINISHED;
}

static size_t zstd_memory(const void *state)
{
    return ZSTD_sizeof_DCtx(state);
}

static void zstd_close(void *state)
{
    ZSTD_freeDCtx(state);
}

static const struct format formats[] = {
    {"gzip", zlib_open, zlib_step, zlib_memory, zlib_close},
    {"x-gzip", zlib_open, zlib_step, zlib_memory, zlib_close},
    {"deflate", zlib_open, zlib_step, zlib_memory, zlib_close},
    {"br", brotli_open, brotli_step, brotli_memory, brotli_close},
    {"zstd", zstd_open, zstd_step, zstd_memory, zstd_close},
};

int decoder_new(const char *encoding, struct decoder **decoder, struct error *err)
{
    for (size_t i = 0; i < COUNT(formats); i++) {
        if (strcasecmp(encoding, formats[i].name) == 0) {
            *decoder = NEW(struct decoder);
            (*decoder)->format = &formats[i];
            return 0;
        }
    }
    return fail(err, EPROTO,
                "the origin's reply has an unknown encoding, which could hide secrets");
}

void release_decoder(struct decoder **decoder)
{
    AUTO_FREE struct decoder *old = TAKE(*decoder);

    if (old && old->state)
        old->format->close(old->state);
}

size_t decoder_memory(const struct decoder *decoder)
{
    return decoder->state ? decoder->format->memory(decoder->state) : 0;
}

int decoder_run(struct decoder *decoder, struct buffer *in, struct buffer *out, struct error *err)
{
    const struct format *format = decoder->format;

    while (decoder->state || in->length > 0) {
        struct cursor cursor = {(const uint8_t *)(in->data ?: ""), in->length,
                                buffer_reserve(out, OUTPUT_SIZE), OUTPUT_SIZE};

        decoder->state = decoder->state ?: format->open();

        enum step step = format->step(decoder->state, &cursor);
        if (step == STEP_FAILED)
            return fail(err, EPROTO, "the origin's reply is not valid %s", format->name);
        if (step == STEP_FINISHED)
            format->close(TAKE(decoder->state));
        buffer_consume(in, in->length - cursor.in_length);
        buffer_commit(out, OUTPUT_SIZE - cursor.out_length);
        if (cursor.out_length < OUTPUT_SIZE || in->length == 0)
            break;
    }
    return 0;
}

int decoder_check_end(const struct decoder *decoder, struct error *err)
{
    return decoder->state ? fail(err, EPROTO, "the origin's compressed reply was cut short") : 0;
}
