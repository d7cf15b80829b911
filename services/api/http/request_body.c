#include "services/api/http/request_body.h"

#include <microhttpd.h>
#include <string.h>
#include <zlib.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define PIECE_SIZE KIB(64)
#define GZIP_WINDOW (MAX_WBITS + 16)

struct reading {
    struct request *request;
    const struct file_sink *sink;
    struct error *err;
    z_stream *inflater;
    bool inflated_all;
    struct MHD_PostProcessor *form;
    int form_result;
    bool in_file, file_is_empty;
    char *file_name;
};

static void reading_done(struct reading *reading)
{
    if (reading->inflater)
        inflateEnd(reading->inflater);
    reading->form_result = -ECANCELED;
    MHD_destroy_post_processor(reading->form);
    free(reading->inflater);
    free(reading->file_name);
}

static int end_file(struct reading *reading)
{
    bool was_in_file = reading->in_file;

    reading->in_file = false;
    return was_in_file ? reading->sink->end(reading->sink->context, reading->err) : 0;
}

static int begin_file(struct reading *reading, const char *name)
{
    TRY(end_file(reading));
    free(reading->file_name);
    reading->file_name = xstrdup(name);
    reading->in_file = reading->file_is_empty = true;
    return reading->sink->begin(reading->sink->context, name, reading->err);
}

static int add_to_file(struct reading *reading, struct bytes data)
{
    reading->file_is_empty &= data.length == 0;
    return reading->sink->add(reading->sink->context, data, reading->err);
}

/* The form's parser points into the connection, so it must not run on once that has gone. */
static int check_client(const struct reading *reading)
{
    return http_connection(reading->request->http)
               ? 0
               : fail(reading->err, ECANCELED, "the client has gone");
}

static enum MHD_Result on_part(void *argument, enum MHD_ValueKind kind UNUSED, const char *key,
                               const char *name, const char *type UNUSED,
                               const char *encoding UNUSED, const char *data, uint64_t offset,
                               size_t length)
{
    struct reading *reading = argument;
    /* A part is announced with no bytes if its head arrived alone. */
    bool goes_on = offset > 0 || (reading->in_file && reading->file_is_empty &&
                                  text_equal(name, reading->file_name));

    if (reading->form_result == 0 && text_equal(key, "file"))
        reading->form_result = (goes_on ? 0 : begin_file(reading, name))
                                   ?: add_to_file(reading, (struct bytes){data, length}) ?: check_client(reading);
    return reading->form_result == 0 ? MHD_YES : MHD_NO;
}

static int refuse_form(struct reading *reading)
{
    return reading->form_result
               ?: refuse_field(reading->request, reading->err, "body",
                               "is not a whole multipart form");
}

static int take_plain(struct reading *reading, struct bytes data)
{
    if (!reading->form)
        return add_to_file(reading, data);
    TRY(check_client(reading));
    return MHD_post_process(reading->form, data.data, data.length) == MHD_YES
               ? 0
               : refuse_form(reading);
}

static int take_compressed(struct reading *reading, struct bytes data)
{
    AUTO_FREE Bytef *piece = xmalloc(PIECE_SIZE);
    z_stream *inflater = reading->inflater;

    inflater->next_in = (Bytef *)data.data;
    inflater->avail_in = data.length;
    do {
        if (reading->inflated_all)
            inflateReset(inflater);
        inflater->next_out = piece;
        inflater->avail_out = PIECE_SIZE;

        int status = inflate(inflater, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return refuse_field(reading->request, reading->err, "body", "is not in gzip");
        reading->inflated_all = status == Z_STREAM_END;
        TRY(take_plain(reading, (struct bytes){piece, PIECE_SIZE - inflater->avail_out}));
        /* A little input can make very much, and other requests must have their turn. */
        if (fiber_sleep(0) < 0)
            return fail(reading->err, ECANCELED, "the client has gone");
    } while (inflater->avail_in > 0 || (inflater->avail_out == 0 && !reading->inflated_all));
    return 0;
}

static int prepare(struct reading *reading)
{
    struct request *request = reading->request;
    const char *encoding = http_header(request->http, "content-encoding") ?: "identity";

    if (text_equal(encoding, "gzip")) {
        reading->inflater = NEW(z_stream);
        check_allocation(inflateInit2(reading->inflater, GZIP_WINDOW) == Z_OK ? reading : NULL);
    } else if (!text_equal(encoding, "identity")) {
        return refuse_field(request, reading->err, "Content-Encoding", "must be gzip or identity");
    }
    if (!strcasestr(http_header(request->http, "content-type") ?: "", "multipart/form-data"))
        return begin_file(reading, NULL);
    if (http_connection(request->http))
        reading->form =
            MHD_create_post_processor(http_connection(request->http), PIECE_SIZE, on_part, reading);
    return reading->form ? 0 : refuse_form(reading);
}

int body_read_files(struct request *request, const struct file_sink *sink, struct error *err)
{
    AUTO(reading_done) struct reading reading = {request, sink, err};
    AUTO_BUFFER struct buffer data = {0};
    int more;

    TRY(prepare(&reading));
    while ((more = http_read(request->http, &data, err)) > 0) {
        TRY((reading.inflater ? take_compressed : take_plain)(&reading, buffer_bytes(&data)));
        buffer_consume(&data, data.length);
    }
    TRY(more);
    if (reading.inflater && !reading.inflated_all)
        return refuse_field(request, err, "body", "ends before its gzip stream does");
    TRY(check_client(&reading));
    if (reading.form && MHD_destroy_post_processor(TAKE(reading.form)) != MHD_YES)
        return refuse_form(&reading);
    return end_file(&reading);
}
