#include "common/api_client.h"

#include <curl/curl.h>
#include <string.h>

#include "lib/alloc.h"
#include "schemas/lifecycle.h"

#define WAIT_HEADER "Prefer: wait=60"
#define CONNECT_TIMEOUT_SECONDS 10L

struct transfer {
    const struct api_server *server;
    const struct api_request *request;
    CURL *curl;
    struct buffer received;
    int64_t bytes_moved;
    struct error *err;
    int result;
};

static _Thread_local CURL *connection;

static long status_of(CURL *curl)
{
    long status = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

/* Parses server-sent events. Berth ends lines with \n, and puts each event's data on one line. */
static int dispatch_events(struct transfer *transfer)
{
    struct buffer *received = &transfer->received;

    for (char *end; (end = memmem(received->data, received->length, "\n\n", 2));) {
        json_auto_t *data = NULL;
        const char *id = NULL;

        *end = '\0';
        for (char *rest = received->data, *line; (line = strsep(&rest, "\n"));) {
            id = text_after(line, "id: ") ?: id;
            data = data ?: json_parse(text_after(line, "data: "));
        }
        if (data)
            TRY(transfer->request->on_event(transfer->request->context, id, data, transfer->err));
        buffer_consume(received, end + 2 - received->data);
    }
    return 0;
}

static size_t on_body(char *data, size_t size UNUSED, size_t length, void *argument)
{
    struct transfer *transfer = argument;
    const struct api_request *request = transfer->request;
    bool succeeded = status_of(transfer->curl) < 300;

    if (succeeded && request->download) {
        if (fwrite(data, 1, length, request->download) != length)
            transfer->result = fail_errno(transfer->err, "write");
    } else {
        buffer_append(&transfer->received, data, length);
        if (succeeded && request->on_event)
            transfer->result = dispatch_events(transfer);
    }
    return transfer->result < 0 ? 0 : length;
}

static int on_progress(void *argument, curl_off_t to_receive UNUSED, curl_off_t received,
                       curl_off_t to_send UNUSED, curl_off_t sent)
{
    struct transfer *transfer = argument;
    const struct api_server *server = transfer->server;
    const struct api_request *request = transfer->request;

    if (server->on_bytes_moved)
        server->on_bytes_moved(received + sent - transfer->bytes_moved);
    transfer->bytes_moved = received + sent;
    return request->interruptible && *(request->interrupted ?: server->interrupted);
}

static void release_headers(struct curl_slist **headers)
{
    curl_slist_free_all(*headers);
}

static void set_body(CURL *curl, const struct api_request *request, const char *json,
                     struct curl_slist **headers)
{
    struct bytes body = json ? (struct bytes){json, strlen(json)} : request->upload;
    const char *content_type = json ? "application/json" : request->upload_type;
    AUTO_FREE char *header = xasprintf("Content-Type: %s", content_type ?: "");

    *headers = curl_slist_append(*headers, header);
    if (request->upload_file) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_READDATA, request->upload_file);
    } else if (body.length) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.data);
    }
}

static int error_from_response(const struct transfer *transfer, struct error *err)
{
    json_auto_t *body = json_parse(transfer->received.data);
    const json_t *error = json_object_get(body, "error") ?: body;
    const char *message = json_get_text(error, "message");
    const char *advice = transfer->server->advise ? transfer->server->advise(error) : NULL;
    long status = status_of(transfer->curl);
    int code = status == 404                    ? ENOENT
               : status == 403                  ? EACCES
               : status == 409                  ? EEXIST
               : status == 429 || status == 503 ? EAGAIN
                                                : EINVAL;

    return message ? fail(err, code, "%s%s", message, advice ?: "")
                   : fail(err, code, "the server answered with status %ld", status);
}

static int finish_transfer(const struct transfer *transfer, CURLcode code,
                           const struct api_server *server, struct error *err)
{
    json_t **reply = transfer->request->reply;

    TRY(transfer->result);
    if (code == CURLE_ABORTED_BY_CALLBACK)
        return fail(err, EINTR, "interrupted");
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return fail(err, ENOTCONN,
                    "%s: its certificate is not trusted, or not valid for that name; "
                    "SSL_CERT_FILE can name a private authority's certificate",
                    server->url);
    if (code != CURLE_OK)
        return fail(err, ENOTCONN, "%s: %s%s", server->url, curl_easy_strerror(code),
                    code == CURLE_COULDNT_CONNECT && server->connect_hint ? server->connect_hint
                                                                          : "");
    if (status_of(transfer->curl) >= 300)
        return error_from_response(transfer, err);
    if (!reply)
        return 0;
    json_decref(*reply);
    *reply = json_parse(transfer->received.data);
    return *reply ? 0 : fail(err, EBADMSG, "%s does not answer as Berth does", server->url);
}

int api_client_send(const struct api_server *server, struct api_request request, struct error *err)
{
    json_auto_t *body = request.body;
    AUTO_FREE char *json = json_serialize(body);
    int base_length = (int)strlen(server->url) - (server->url[strlen(server->url) - 1] == '/');
    AUTO_FREE char *url =
        xasprintf("%.*s%s%s", base_length, server->url, request.at_root ? "" : "/v1", request.path);
    AUTO_FREE char *authorization =
        xasprintf("Authorization: Bearer %s", request.token ?: server->token);
    AUTO(release_headers) struct curl_slist *headers = curl_slist_append(NULL, authorization);
    if (request.header)
        headers = curl_slist_append(headers, request.header);
    if (request.host)
        headers = curl_slist_append(headers, API_PATH("Host: %s", request.host));

    CURL *curl = connection = connection ?: check_allocation(curl_easy_init());
    struct transfer transfer = {server, &request, curl, .err = err};
    curl_easy_reset(curl);
    set_body(curl, &request, json, &headers);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS,
                     (long)(!request.interruptible && !server->on_bytes_moved));
    if (text_after(url, "http://127."))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    /* Terminals and the Python client trust this file, as OpenSSL does. libcurl must be told to. */
    if (*(getenv("SSL_CERT_FILE") ?: ""))
        curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));

    int result = finish_transfer(&transfer, curl_easy_perform(curl), server, err);
    buffer_done(&transfer.received);
    return result;
}

int api_client_run_operation(const struct api_server *server, struct api_request request,
                             struct error *err)
{
    json_t **reply = request.reply;
    json_auto_t *accepted = NULL;

    request.header = WAIT_HEADER;
    request.reply = &accepted;
    TRY(api_client_send(server, request, err));

    json_auto_t *operation = json_incref(json_object_get(accepted, "operation"));
    while (!json_get_text(operation, "completed_at"))
        TRY(api_client_send(server,
                            (struct api_request){
                                "GET",
                                API_PATH("/operations/%s", json_get_text(accepted, "operation_id")),
                                .header = WAIT_HEADER, .reply = &operation},
                            err));
    if (reply) {
        json_decref(*reply);
        *reply = json_incref(operation);
    }
    if (operation_state_parse(json_get_text(operation, "state")) == OP_STATE_SUCCEEDED)
        return 0;
    return fail(err, EIO, "%s",
                json_get_text(json_object_get(operation, "terminal_error"), "message")
                    ?: "the operation failed");
}

void api_client_disconnect(void)
{
    curl_easy_cleanup(TAKE(connection));
}
