#include "services/api/http/request_body.h"

#include <microhttpd.h>
#include <string.h>
#include <zlib.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"

#define PIECE_SIZE KIB(64)
#define GZIP_WINDOW (MAX_WBITS + 16)

struct body_reader {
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

static void body_reader_done(struct body_reader *reader)
{
    if (reader->inflater)
        inflateEnd(reader->inflater);
    reader->form_result = -ECANCELED;
    MHD_destroy_post_processor(reader->form);
    free(reader->inflater);
    free(reader->file_name);
}

static int end_file(struct body_reader *reader)
{
    bool was_in_file = reader->in_file;

    reader->in_file = false;
    return was_in_file ? reader->sink->end(reader->sink->context, reader->err) : 0;
}

static int begin_file(struct body_reader *reader, const char *name)
{
    TRY(end_file(reader));
    free(reader->file_name);
    reader->file_name = xstrdup(name);
    reader->in_file = reader->file_is_empty = true;
    return reader->sink->begin(reader->sink->context, name, reader->err);
}

static int add_to_file(struct body_reader *reader, struct bytes data)
{
    reader->file_is_empty &= data.length == 0;
    return reader->sink->add(reader->sink->context, data, reader->err);
}

/* The form parser has pointers into the connection, so it must not run after that has closed. */
static int check_client(const struct body_reader *reader)
{
    if (!http_connection(reader->request->http))
        return fail(reader->err, ECANCELED, "the client disconnected");
    return 0;
}

static int handle_part(struct body_reader *reader, const char *name, uint64_t offset,
                       struct bytes data)
{
    /* If a part's head arrives alone, libmicrohttpd first reports the part with no data. */
    bool continues_file = offset > 0 || (reader->in_file && reader->file_is_empty &&
                                         text_equal(name, reader->file_name));

    if (!continues_file)
        TRY(begin_file(reader, name));
    TRY(add_to_file(reader, data));
    return check_client(reader);
}

static enum MHD_Result on_part(void *argument, enum MHD_ValueKind kind UNUSED, const char *key,
                               const char *name, const char *type UNUSED,
                               const char *encoding UNUSED, const char *data, uint64_t offset,
                               size_t length)
{
    struct body_reader *reader = argument;

    if (reader->form_result == 0 && text_equal(key, "file"))
        reader->form_result = handle_part(reader, name, offset, (struct bytes){data, length});
    return reader->form_result == 0 ? MHD_YES : MHD_NO;
}

static int refuse_form(struct body_reader *reader)
{
    TRY(reader->form_result);
    return refuse_field(reader->request, reader->err, "body", "is not a complete multipart form");
}

static int handle_plain(struct body_reader *reader, struct bytes data)
{
    if (!reader->form)
        return add_to_file(reader, data);
    TRY(check_client(reader));
    if (MHD_post_process(reader->form, data.data, data.length) != MHD_YES)
        return refuse_form(reader);
    return 0;
}

static int handle_compressed(struct body_reader *reader, struct bytes data)
{
    AUTO_FREE Bytef *piece = xmalloc(PIECE_SIZE);
    z_stream *inflater = reader->inflater;

    inflater->next_in = (Bytef *)data.data;
    inflater->avail_in = data.length;
    do {
        if (reader->inflated_all)
            inflateReset(inflater);
        inflater->next_out = piece;
        inflater->avail_out = PIECE_SIZE;

        int status = inflate(inflater, Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
            return refuse_field(reader->request, reader->err, "body", "is not valid gzip");
        reader->inflated_all = status == Z_STREAM_END;
        TRY(handle_plain(reader, (struct bytes){piece, PIECE_SIZE - inflater->avail_out}));
        /* A little input can inflate to a great deal of output, so yield to other requests. */
        if (fiber_sleep(0) < 0)
            return fail(reader->err, ECANCELED, "the client disconnected");
    } while (inflater->avail_in > 0 || (inflater->avail_out == 0 && !reader->inflated_all));
    return 0;
}

static int prepare(struct body_reader *reader)
{
    struct request *request = reader->request;
    const char *encoding = http_header(request->http, "content-encoding") ?: "identity";

    if (text_equal(encoding, "gzip")) {
        reader->inflater = NEW(z_stream);
        check_allocation(inflateInit2(reader->inflater, GZIP_WINDOW) == Z_OK ? reader : NULL);
    } else if (!text_equal(encoding, "identity")) {
        return refuse_field(request, reader->err, "Content-Encoding", "must be gzip or identity");
    }
    if (!strcasestr(http_header(request->http, "content-type") ?: "", "multipart/form-data"))
        return begin_file(reader, NULL);
    if (http_connection(request->http))
        reader->form =
            MHD_create_post_processor(http_connection(request->http), PIECE_SIZE, on_part, reader);
    return reader->form ? 0 : refuse_form(reader);
}

int body_read_files(struct request *request, const struct file_sink *sink, struct error *err)
{
    AUTO(body_reader_done) struct body_reader reader = {request, sink, err};
    AUTO_BUFFER struct buffer data = {0};
    bool ended;

    TRY(prepare(&reader));
    for (;;) {
        TRY(http_read_body(request->http, &data, &ended, err));
        if (ended)
            break;
        if (reader.inflater)
            TRY(handle_compressed(&reader, buffer_bytes(&data)));
        else
            TRY(handle_plain(&reader, buffer_bytes(&data)));
        buffer_consume(&data, data.length);
    }
    if (reader.inflater && !reader.inflated_all)
        return refuse_field(request, err, "body", "ends before its gzip stream does");
    TRY(check_client(&reader));
    if (reader.form && MHD_destroy_post_processor(TAKE(reader.form)) != MHD_YES)
        return refuse_form(&reader);
    return end_file(&reader);
}
