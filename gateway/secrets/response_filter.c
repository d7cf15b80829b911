#include "gateway/secrets/response_filter.h"

#include <string.h>
#include <sys/param.h>

#include "lib/alloc.h"

#define MAX_DECODER_MEMORY MIB(128) /* for one sandbox */

/*
 * These would not match a body that has been decompressed or cut. That of a widened range would
 * also confirm a guess at its margins.
 */
static const char *const checksum_headers[] = {
    "Content-Digest",
    "Content-MD5",
    "Digest",
    "Repr-Digest",
    "x-amz-checksum-crc32",
    "x-amz-checksum-crc32c",
    "x-amz-checksum-crc64nvme",
    "x-amz-checksum-sha1",
    "x-amz-checksum-sha256",
    "x-goog-hash",
    "x-ms-content-crc64",
};

bool response_filter_is_active(const struct response_filter *filter)
{
    return filter->redactor.secrets.count > 0;
}

bool response_filter_is_decoding(const struct response_filter *filter)
{
    return filter->decoder || filter->is_grpc;
}

static void replace_header(struct http_message *message, const char *name, const char *value)
{
    if (http_message_header(message, name))
        http_message_set_header(message, name, value);
}

void response_filter_init(struct response_filter *filter, struct sandbox *sandbox,
                          const struct redactor *secrets, struct http_message *request)
{
    size_t longest = 0;

    *filter = (struct response_filter){.is_head_request = request->method == HTTP_HEAD,
                                       .sandbox = sandbox};
    for (size_t i = 0; i < secrets->secrets.count; i++) {
        redactor_add(&filter->redactor, secrets->secrets.items[i]);
        longest = MAX(longest, strlen(secrets->secrets.items[i]));
    }
    if (!response_filter_is_active(filter))
        return;
    byte_range_widen(&filter->range, request, (int64_t)longest - 1);
    /* How well a reply compresses shows how much of an echoed guess matches the secret. */
    http_message_set_header(request, "Accept-Encoding", "identity");
    replace_header(request, "grpc-accept-encoding", "identity");
    replace_header(request, "connect-accept-encoding", "identity");
    http_message_set_header(request, "Sec-WebSocket-Extensions", NULL);
    replace_header(request, "TE", "trailers");
}

static void set_memory(struct response_filter *filter, size_t bytes)
{
    if (bytes != filter->memory)
        filter->sandbox->decoder_memory += bytes - filter->memory;
    filter->memory = bytes;
}

static void stop_decoding(struct response_filter *filter)
{
    release_decoder(&filter->decoder);
    buffer_done(&filter->input);
    set_memory(filter, 0);
}

void response_filter_done(struct response_filter *filter)
{
    stop_decoding(filter);
    redactor_done(&filter->redactor);
    free(filter->messages.encoding);
}

static void mask_text(const struct response_filter *filter, char *text)
{
    if (text)
        redact_whole(&filter->redactor, &(struct buffer){text, strlen(text)});
}

void response_filter_mask_headers(const struct response_filter *filter,
                                  struct http_message *message)
{
    mask_text(filter, message->reason);
    for (size_t i = 0; i < message->headers.count; i++) {
        struct http_header *header = message->headers.items[i];

        mask_text(filter, header->name);
        mask_text(filter, header->value);
    }
}

/*
 * If the header names an encoding, removes it along with the length, and sets `*encoding` to a new
 * string. Several encodings give one name that no decoder has.
 */
static void take_encoding(struct response_filter *filter, struct http_message *response,
                          const char *name, char **encoding)
{
    int count = http_message_count_headers(response, name);
    const char *value = count > 1 || *encoding ? "several" : http_message_header(response, name);

    if (count == 0 || !*value || strcasecmp(value, "identity") == 0)
        return;
    free(*encoding);
    *encoding = xstrdup(value);
    http_message_set_header(response, name, NULL);
    http_message_set_header(response, "Content-Length", NULL);
    filter->changes_length = true;
}

static bool has_grpc_framing(const struct http_message *response)
{
    const char *type = http_message_header(response, "Content-Type");

    return response->status == HTTP_STATUS_OK && (text_after(type, "application/connect+") ||
                                                  (text_after(type, "application/grpc") &&
                                                   !text_after(type, "application/grpc-web-text")));
}

/* Only a response that needs more than before can fail, and its memory then goes to the others. */
static int charge_memory(struct response_filter *filter, size_t output_length, struct error *err)
{
    size_t previous = filter->memory;

    if (!filter->decoder && !filter->messages.encoding)
        return 0;
    set_memory(filter, filter->input.capacity +
                           (filter->decoder ? decoder_memory(filter->decoder) : output_length));
    if (filter->memory <= previous || filter->sandbox->decoder_memory <= MAX_DECODER_MEMORY)
        return 0;
    stop_decoding(filter);
    return fail(err, ENOBUFS, "too many compressed replies are arriving at once");
}

static int prepare_body(struct response_filter *filter, struct http_message *response,
                        struct error *err)
{
    AUTO_FREE char *encoding = NULL;

    filter->has_body = !filter->is_head_request && response->status != HTTP_STATUS_NO_CONTENT &&
                       response->status != HTTP_STATUS_NOT_MODIFIED &&
                       !text_equal(http_message_header(response, "Content-Length"), "0");
    take_encoding(filter, response, "Content-Encoding", &encoding);
    take_encoding(filter, response, "grpc-encoding", &filter->messages.encoding);
    take_encoding(filter, response, "connect-content-encoding", &filter->messages.encoding);
    filter->is_grpc = filter->messages.encoding || (!encoding && has_grpc_framing(response));
    TRY(byte_range_narrow(&filter->range, response, err));
    if (filter->changes_length && (filter->range.trims || (encoding && filter->is_grpc)))
        return fail(err, EPROTO,
                    "the origin compressed its reply in a way that could hide secrets");
    filter->is_grpc &= !filter->range.trims;
    filter->changes_length |= filter->range.trims;
    for (size_t i = 0; filter->changes_length && i < COUNT(checksum_headers); i++)
        http_message_set_header(response, checksum_headers[i], NULL);
    return encoding && filter->has_body ? decoder_new(encoding, &filter->decoder, err) : 0;
}

int response_filter_head(struct response_filter *filter, struct http_message *response,
                         struct error *err)
{
    if (!response_filter_is_active(filter))
        return 0;
    if (response->status >= HTTP_STATUS_OK)
        TRY(prepare_body(filter, response, err));
    response_filter_mask_headers(filter, response);
    return 0;
}

static int decode(struct response_filter *filter, struct buffer *out, struct error *err)
{
    if (filter->decoder)
        return decoder_run(filter->decoder, &filter->input, out, err);
    return grpc_messages_read(&filter->messages, &filter->input, out, err);
}

/* Gets the next decompressed bytes, and finds out whether they are the last. */
static int read_plain(struct response_filter *filter, struct buffer *in, bool ended,
                      struct buffer *out, struct error *err)
{
    if (!response_filter_is_decoding(filter)) {
        buffer_move(in, out);
        filter->finished = ended;
        return 0;
    }
    TRY(decode(filter, out, err));
    if (out->length == 0) {
        buffer_move(in, &filter->input);
        TRY(decode(filter, out, err));
    }
    if (filter->input.length == 0)
        buffer_done(&filter->input);
    TRY(charge_memory(filter, out->length, err));
    filter->finished = ended && out->length == 0;
    if (!filter->finished)
        return 0;
    if (filter->decoder)
        return decoder_check_end(filter->decoder, err);
    return filter->input.length > 0 || filter->messages.remaining > 0
               ? fail(err, EPROTO, "the origin's last message was cut short")
               : 0;
}

int response_filter_body(struct response_filter *filter, struct buffer *in, bool ended,
                         struct buffer *out, struct error *err)
{
    while (out->length == 0 && !filter->finished) {
        TRY(read_plain(filter, in, ended, out, err));
        if (out->length == 0 && !filter->finished)
            return 0;

        /* The next message may come only once the client has had all of this one. */
        bool ends_message = filter->is_grpc && filter->messages.remaining == 0;
        redact_part(&filter->redactor, out, filter->finished || ends_message);
        if (filter->has_body)
            TRY(byte_range_trim(&filter->range, out, filter->finished, err));
    }
    return 0;
}
