#include "services/api/ports/response_parser.h"

static void end_header(struct answer *answer)
{
    if (answer->in_value && !answer->has_head)
        json_array_append_new(answer->headers,
                              json_pack("[o,o]", json_string_nocheck(answer->name.data),
                                        json_string_nocheck(answer->value.data)));
    answer->in_value = false;
    buffer_done(&answer->name);
    buffer_done(&answer->value);
}

static int on_name(http_parser *parser, const char *data, size_t length)
{
    struct answer *answer = parser->data;

    if (answer->in_value)
        end_header(answer);
    buffer_append(&answer->name, data, length);
    return 0;
}

static int on_value(http_parser *parser, const char *data, size_t length)
{
    struct answer *answer = parser->data;

    answer->in_value = true;
    buffer_append(&answer->value, data, length);
    return 0;
}

static int on_head(http_parser *parser)
{
    struct answer *answer = parser->data;
    unsigned status = parser->status_code;

    end_header(answer);
    answer->has_head = status >= HTTP_STATUS_OK || status == HTTP_STATUS_SWITCHING_PROTOCOLS;
    if (!answer->has_head)
        json_array_clear(answer->headers);
    answer->length = parser->flags & F_CONTENTLENGTH && parser->content_length <= INT64_MAX
                         ? (int64_t)parser->content_length
                         : UNKNOWN_LENGTH;
    /* 1 tells the parser that no body follows, whatever the headers say. */
    return !answer->has_head || answer->is_to_head || status == HTTP_STATUS_NOT_MODIFIED;
}

static int on_body(http_parser *parser, const char *data, size_t length)
{
    buffer_append(&((struct answer *)parser->data)->body, data, length);
    return 0;
}

static int on_end(http_parser *parser)
{
    struct answer *answer = parser->data;

    answer->is_whole = answer->has_head;
    http_parser_pause(parser, answer->is_whole);
    return 0;
}

void answer_begin(struct answer *answer, bool is_to_head)
{
    *answer = (struct answer){.is_to_head = is_to_head, .headers = json_array()};
    http_parser_init(&answer->parser, HTTP_RESPONSE);
    answer->parser.data = answer;
}

void answer_done(struct answer *answer)
{
    end_header(answer);
    json_decref(answer->headers);
    buffer_done(&answer->body);
}

int answer_read_more(struct answer *answer, struct request *request, struct stream *guest,
                     struct error *err)
{
    static const http_parser_settings settings = {.on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_head,
                                                  .on_body = on_body,
                                                  .on_message_complete = on_end};
    bool ended = false;
    int result = guest->input.length ? 0 : stream_fill(guest, &ended, err);
    bool has_input = result == 0 && !ended;

    if (result == -ECANCELED)
        return result;
    if (result == 0) {
        /* At the end of the stream this parses no bytes, which tells the parser of the end. */
        size_t parsed =
            http_parser_execute(&answer->parser, &settings, guest->input.data, guest->input.length);

        buffer_consume(&guest->input, ended ? 0 : parsed);
    }
    if (answer->is_whole || (has_input && HTTP_PARSER_ERRNO(&answer->parser) == HPE_OK))
        return 0;
    return refuse(request, err, UPSTREAM_ERROR, "the sandbox's service %s",
                  has_input ? "does not answer in HTTP" : "closed the connection early");
}
