#include "services/api/ports/response_parser.h"

#include "lib/text.h"

#define MAX_HEAD_LENGTH KIB(80)

static int refuse_unreadable(struct request *request, struct error *err)
{
    if (err->code == ECANCELED)
        return failed(err);
    return refuse(request, err, UPSTREAM_ERROR, "the sandbox's service %s",
                  err->code == EBADMSG ? "does not answer in HTTP" : "closed the connection early");
}

int port_response_read_head(struct request *request, struct stream *guest, const char *method,
                            struct http_message *response, struct error *err)
{
    struct http_message_options options = {
        .type = HTTP_RESPONSE,
        .max_head_length = MAX_HEAD_LENGTH,
        .is_head_response = text_equal(method, "HEAD"),
        .lenient = true,
    };

    do {
        http_message_done(response);
        http_message_init(response, guest, options);
        if (http_message_read_head(response, err) < 0)
            return refuse_unreadable(request, err);
    } while (response->status < HTTP_STATUS_OK &&
             response->status != HTTP_STATUS_SWITCHING_PROTOCOLS);
    return 0;
}

int port_response_read_body(struct request *request, struct http_message *response,
                            struct error *err)
{
    return http_message_read_body(response, err) < 0 ? refuse_unreadable(request, err) : 0;
}
