#include "services/snapshots/objects/s3/http.h"

#include <curl/curl.h>
#include <pthread.h>

#include "lib/alloc.h"
#include "lib/net/ca_bundle.h"
#include "lib/text.h"

#define CONNECT_SECONDS 5L
/* With not a byte moving either way. */
#define STALL_SECONDS 15L
#define MAX_IDLE 32
/* Whatever the limit, there is room to be told why a request was refused. */
#define REFUSAL_SIZE KIB(16)

struct download {
    struct buffer *body;
    size_t room;
};

/* Each handle keeps its connections. */
static struct {
    pthread_mutex_t lock;
    CURL *handles[MAX_IDLE];
    size_t count;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *roots;

void exchanges_set_up(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
    roots = ca_bundle_path(SETTING_S3_CA);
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
    if (idle.count < MAX_IDLE)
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

    if (download->body->length + length > download->room)
        return 0;
    buffer_append(download->body, data, length);
    return length;
}

static void describe(CURL *handle, const struct exchange *exchange)
{
    curl_easy_setopt(handle, CURLOPT_URL, exchange->url);
    curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
    /* All that AWS speaks. Over HTTP/2, libcurl 7.88 fails some downloads on a kept connection. */
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(handle, CURLOPT_NOBODY, (long)text_equal(exchange->method, "HEAD"));
    curl_easy_setopt(handle, CURLOPT_FILETIME, 1L);
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, STALL_SECONDS);
    if (exchange->without_proxy)
        curl_easy_setopt(handle, CURLOPT_PROXY, "");
    if (roots)
        curl_easy_setopt(handle, CURLOPT_CAINFO, roots);
    if (exchange->method[0] == 'P') {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.length);
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, exchange->body.data ?: "");
    }
}

int exchange_run(struct exchange exchange, struct answer *answer, struct error *err)
{
    AUTO(release_headers) struct curl_slist *headers = curl_slist_append(NULL, "Expect:");
    AUTO(return_handle) CURL *handle = borrow_handle();
    struct download download = {&answer->body, exchange.limit + REFUSAL_SIZE};
    char cause[CURL_ERROR_SIZE] = "";
    curl_off_t modified = -1;
    struct curl_header *region;

    buffer_consume(&answer->body, answer->body.length);
    for (size_t i = 0; exchange.headers && i < exchange.headers->count; i++)
        headers = check_allocation(curl_slist_append(headers, exchange.headers->items[i]));
    describe(handle, &exchange);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, cause);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &download);

    CURLcode code = curl_easy_perform(handle);
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &answer->status);
    curl_easy_getinfo(handle, CURLINFO_FILETIME_T, &modified);
    answer->modified_us = modified * 1000000;
    FORMAT(answer->region, "%s",
           curl_easy_header(handle, "x-amz-bucket-region", 0, CURLH_HEADER, -1, &region) ==
                   CURLHE_OK
               ? region->value
               : "");
    if (code == CURLE_WRITE_ERROR ||
        (answer->status == 200 && answer->body.length > exchange.limit))
        return fail(err, EFBIG, "the answer is longer than %zu bytes", exchange.limit);
    return code == CURLE_OK ? 0
                            : fail(err, ENOTCONN, "%s", *cause ? cause : curl_easy_strerror(code));
}

void answer_done(struct answer *answer)
{
    buffer_done(&answer->body);
}

void url_append_escaped(struct buffer *url, const char *text)
{
    char *escaped = check_allocation(curl_easy_escape(NULL, text, 0));

    buffer_printf(url, "%s", escaped);
    curl_free(escaped);
}
