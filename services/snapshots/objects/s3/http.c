#include "services/snapshots/objects/s3/http.h"

#include <curl/curl.h>
#include <pthread.h>

#include "lib/alloc.h"
#include "lib/net/ca_bundle.h"
#include "lib/text.h"

#define CONNECT_TIMEOUT_SECONDS 5L
/* A request fails after this long with no byte sent or received. */
#define STALL_TIMEOUT_SECONDS 15L
#define MAX_IDLE_HANDLES 32
/* Added to each request's limit, so that an error document always fits. */
#define MAX_ERROR_BODY_SIZE KIB(16)

struct download {
    struct buffer *body;
    size_t max_length;
};

/* A pool of libcurl handles, each of which keeps its connections open. */
static struct {
    pthread_mutex_t lock;
    CURL *handles[MAX_IDLE_HANDLES];
    size_t count;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *ca_bundle;

void s3_http_set_up(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    ca_bundle = ca_bundle_path(SETTING_S3_CA);
}

static CURL *borrow_handle(void)
{
    pthread_mutex_lock(&idle.lock);
    CURL *handle = idle.count > 0 ? idle.handles[--idle.count] : NULL;
    pthread_mutex_unlock(&idle.lock);
    return handle ?: check_allocation(curl_easy_init());
}

static void return_handle(CURL **handle)
{
    curl_easy_reset(*handle);
    pthread_mutex_lock(&idle.lock);
    if (idle.count < MAX_IDLE_HANDLES)
        idle.handles[idle.count++] = TAKE(*handle);
    pthread_mutex_unlock(&idle.lock);
    curl_easy_cleanup(*handle);
}

static void release_headers(struct curl_slist **headers)
{
    curl_slist_free_all(*headers);
}

static size_t on_data(char *data, size_t size UNUSED, size_t length, void *context)
{
    struct download *download = context;

    if (download->body->length + length > download->max_length)
        return 0;
    buffer_append(download->body, data, length);
    return length;
}

static void set_options(CURL *handle, const struct s3_http_request *request)
{
    curl_easy_setopt(handle, CURLOPT_URL, request->url);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    /*
     * AWS speaks only HTTP/1.1, and libcurl 7.88 fails some downloads on a reused HTTP/2
     * connection.
     */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(handle, CURLOPT_NOBODY, (long)text_equal(request->method, "HEAD"));
    curl_easy_setopt(handle, CURLOPT_FILETIME, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, STALL_TIMEOUT_SECONDS);
    if (request->without_proxy)
        curl_easy_setopt(handle, CURLOPT_PROXY, "");
    if (ca_bundle)
        curl_easy_setopt(handle, CURLOPT_CAINFO, ca_bundle);
    if (request->method[0] == 'P') {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body.length);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request->body.data ?: "");
    }
}

int s3_http_send(struct s3_http_request request, struct s3_http_response *response,
                 struct error *err)
{
    AUTO(release_headers) struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    AUTO(return_handle) CURL *handle = borrow_handle();
    struct download download = {&response->body, request.limit + MAX_ERROR_BODY_SIZE};
    char cause[CURL_ERROR_SIZE] = "";
    curl_off_t modified = -1;
    struct curl_header *region;

    buffer_consume(&response->body, response->body.length);
    for (size_t i = 0; request.headers && i < request.headers->count; i++)
        headers = check_allocation(curl_slist_append(headers, request.headers->items[i]));
    set_options(handle, &request);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, cause);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &download);

    CURLcode code = curl_easy_perform(handle);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &response->status);
    curl_easy_getinfo(handle, CURLINFO_FILETIME_T, &modified);
    response->modified_us = modified * 1000000;
    FORMAT(response->region, "%s",
           curl_easy_header(handle, "x-amz-bucket-region", 0, CURLH_HEADER, -1, &region) ==
                   CURLHE_OK
               ? region->value
               : "");
    if (code == CURLE_WRITE_ERROR ||
        (response->status == 200 && response->body.length > request.limit))
        return fail(err, EFBIG, "the response is longer than %zu bytes", request.limit);
    return code == CURLE_OK ? 0
                            : fail(err, ENOTCONN, "%s", *cause ? cause : curl_easy_strerror(code));
}

void s3_http_response_done(struct s3_http_response *response)
{
    buffer_done(&response->body);
}

void url_append_escaped(struct buffer *url, const char *text)
{
    char *escaped = check_allocation(curl_easy_escape(NULL, text, 0));

    buffer_printf(url, "%s", escaped);
    curl_free(escaped);
}
