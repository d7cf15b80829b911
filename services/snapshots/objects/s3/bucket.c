#include "services/snapshots/objects/s3/bucket.h"

#include <string.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/objects/s3/http.h"
#include "services/snapshots/objects/s3/signature.h"
#include "services/snapshots/objects/s3/xml.h"

/* No retry starts later than this after the first attempt. */
#define RETRY_TIMEOUT SECONDS(10)
#define FIRST_RETRY_DELAY_MS 50
#define MAX_PAGE_LENGTH MIB(16)
/* The characters that need no escaping in a URL path. Berth's keys use only these. */
#define KEY_CHARACTERS LETTERS DIGITS "-_./"

struct request {
    const char *method, *key; /* `key` is NULL for a request to the bucket itself */
    const char *query;
    struct bytes body;
    size_t limit;
};

struct listing {
    struct list *objects;
    char *key, *next_token;
    int64_t modified_us;
    bool truncated, is_valid;
};

static struct {
    const char *scheme;
    char *host;
    char *root;   /* the bucket's path: "/NAME", or "" if it is in the host's name */
    char *prefix; /* put before each key; it is empty or ends in a slash */
} bucket;

static int resolve_endpoint(const char *name, struct error *err)
{
    const char *endpoint = setting_given(SETTING_S3_ENDPOINT);
    const char *host = text_after(endpoint, "https://") ?: text_after(endpoint, "http://");

    if (endpoint && (!host || !*host ||
                     strspn(host + strcspn(host, "/"), "/") != strlen(host + strcspn(host, "/"))))
        return fail(err, EINVAL, "--s3-endpoint must be https://HOST[:PORT] or http://HOST[:PORT]");
    bucket.scheme = text_after(endpoint, "http://") ? "http" : "https";

    /* AWS's certificates do not cover a bucket name that contains a dot. */
    bool virtual_hosted = !endpoint && !strchr(name, '.');
    bucket.host = endpoint ? xstrndup(host, strcspn(host, "/"))
                           : xasprintf("%s%ss3.%s.%s", virtual_hosted ? name : "",
                                       virtual_hosted ? "." : "", s3_region(), s3_domain());
    bucket.root = virtual_hosted ? xstrdup("") : xasprintf("/%s", name);
    return 0;
}

static int open_bucket(const char *location, struct error *err)
{
    AUTO_FREE char *name = xstrdup(text_after(location, S3_SCHEME));
    char *prefix = name;

    if (!text_made_of(name, KEY_CHARACTERS, 512) || *name == '/' || strstr(name, "//") ||
        strstr(name, "/."))
        return fail(err, EINVAL,
                    "--objects must be s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits, - _ "
                    "and .");
    strsep(&prefix, "/");
    bucket.prefix = !prefix || !*prefix
                        ? xstrdup("")
                        : xasprintf("%s%s", prefix, prefix[strlen(prefix) - 1] == '/' ? "" : "/");
    s3_http_set_up();
    TRY(resolve_endpoint(name, err));
    return s3_credentials_set_up(err);
}

/* Turns the response's status into an error. -ENOTCONN means that a retry may succeed. */
static int check_status(const struct request *request, const struct s3_http_response *response,
                        struct error *err)
{
    if (response->status / 100 == 2)
        return 0;

    /* AWS names the region in a header, and some other servers only in the body. */
    AUTO_FREE char *body_region = xml_find(buffer_bytes(&response->body), "Region");
    const char *region = *response->region ? response->region : body_region;
    if (response->status >= 300 && response->status <= 400 && text_is_name(region) &&
        !text_equal(region, s3_region()))
        return fail(err, EIO, "the bucket is in %s, not %s; give --s3-region %s", region,
                    s3_region(), region);

    AUTO_FREE char *body_code = xml_find(buffer_bytes(&response->body), "Code");
    const char *code = text_made_of(body_code, LETTERS DIGITS ".", 64) ? body_code : "";
    /* A 404 without an error code may come from a proxy. A response to HEAD never has a code. */
    bool absent = response->status == 404 &&
                  (text_equal(request->method, "HEAD") || text_equal(code, "NoSuchKey"));
    bool transient = response->status >= 500 || response->status == 429 ||
                     response->status == 408 || text_equal(code, "RequestTimeout");
    int failure = transient ? ENOTCONN : EIO;
    return fail(err, absent ? ENOENT : failure, "it answered %ld %s", response->status, code);
}

static int send_once(const struct request *request, struct s3_http_response *response,
                     struct error *err)
{
    AUTO_FREE char *path =
        xasprintf("%s/%s%s", bucket.root, request->key ? bucket.prefix : "", request->key ?: "");
    AUTO_FREE char *url = xasprintf("%s://%s%s%s%s", bucket.scheme, bucket.host, path,
                                    request->query ? "?" : "", request->query ?: "");
    AUTO_S3_CREDENTIALS struct s3_credentials credentials = {0};
    AUTO_OWNING_LIST struct list headers = {0};

    TRY(s3_credentials_get(&credentials, err));
    list_add_format(&headers, "Content-Type: application/octet-stream");
    signature_add_headers(&headers,
                          &(struct request_to_sign){.method = request->method,
                                                    .host = bucket.host,
                                                    .path = path,
                                                    .query = request->query ?: "",
                                                    .body = request->body,
                                                    .region = s3_region(),
                                                    .time_us = wall_us()},
                          &credentials);
    TRY(s3_http_send((struct s3_http_request){.method = request->method,
                                              .url = url,
                                              .headers = &headers,
                                              .body = request->body,
                                              .limit = request->limit},
                     response, err));
    return check_status(request, response, err);
}

/* Retries with exponential backoff. Every request that Berth makes is idempotent. */
static int send_with_retries(struct request request, struct s3_http_response *response,
                             struct error *err)
{
    int64_t deadline = deadline_in(RETRY_TIMEOUT);

    for (uint32_t delay = FIRST_RETRY_DELAY_MS;; delay *= 2) {
        int result = send_once(&request, response, err);

        if (result == 0)
            return 0;
        if (result != -ENOTCONN || deadline_in(delay) >= deadline)
            return fail_context(err, "S3 at %s: %s %s", bucket.host, request.method,
                                request.key ?: "the list of objects");
        fiber_sleep(delay / 2 + arc4random_uniform(delay / 2));
    }
}

static int put(const char *key, struct bytes value, struct error *err)
{
    AUTO_S3_RESPONSE struct s3_http_response response = {0};

    return send_with_retries((struct request){"PUT", key, .body = value, .limit = KIB(64)},
                             &response, err);
}

static int get(const char *key, size_t limit, struct buffer *value, struct error *err)
{
    AUTO_S3_RESPONSE struct s3_http_response response = {0};

    TRY(send_with_retries((struct request){"GET", key, .limit = limit}, &response, err));
    buffer_append(value, response.body.data, response.body.length);
    return 0;
}

static int stat_object(const char *key, int64_t *modified_us, struct error *err)
{
    AUTO_S3_RESPONSE struct s3_http_response response = {0};

    TRY(send_with_retries((struct request){"HEAD", key}, &response, err));
    if (response.modified_us < 0)
        return fail(err, EIO, "S3 did not say when %s was written", key);
    *modified_us = response.modified_us;
    return 0;
}

static int remove_object(const char *key, struct error *err)
{
    AUTO_S3_RESPONSE struct s3_http_response response = {0};
    int result =
        send_with_retries((struct request){"DELETE", key, .limit = KIB(64)}, &response, err);

    return result == -ENOENT ? 0 : result;
}

static void listing_done(struct listing *listing)
{
    free(listing->key);
    free(listing->next_token);
}

/* Skips keys that Berth did not write, such as the folders that some servers list. */
static void read_element(void *argument, const char *name, const char *text)
{
    struct listing *listing = argument;
    const char *key = text_after(listing->key, bucket.prefix);

    if (text_equal(name, "Key")) {
        free(listing->key);
        listing->key = xstrdup(text);
    } else if (text_equal(name, "LastModified")) {
        listing->modified_us = xml_time_us(text);
    } else if (text_equal(name, "Contents")) {
        if (text_made_of(key, KEY_CHARACTERS, 1024) && key[strlen(key) - 1] != '/')
            list_add(listing->objects, object_new(key, listing->modified_us));
    } else if (text_equal(name, "NextContinuationToken")) {
        free(listing->next_token);
        listing->next_token = xstrdup(text);
    } else if (text_equal(name, "IsTruncated")) {
        listing->truncated = text_equal(text, "true");
    } else if (text_equal(name, "ListBucketResult")) {
        listing->is_valid = !listing->truncated || listing->next_token;
    }
}

/*
 * Reads one page of a listing. The response is checked strictly, because an incomplete listing
 * would make the garbage collector delete chunks that are needed.
 */
static int list_page(const char *prefix, struct listing *listing, struct error *err)
{
    AUTO_FREE char *token = TAKE(listing->next_token);
    AUTO_BUFFER struct buffer query = {0};
    AUTO_S3_RESPONSE struct s3_http_response response = {0};

    if (token) {
        buffer_printf(&query, "continuation-token=");
        url_append_escaped(&query, token);
    }
    buffer_printf(&query, "%slist-type=2&prefix=", token ? "&" : "");
    url_append_escaped(&query, bucket.prefix);
    url_append_escaped(&query, prefix);
    TRY(send_with_retries((struct request){"GET", .query = query.data, .limit = MAX_PAGE_LENGTH},
                          &response, err));
    listing->truncated = listing->is_valid = false;
    if (!xml_visit(buffer_bytes(&response.body), read_element, listing) || !listing->is_valid)
        return fail(err, EIO, "%s does not list objects as S3 does", bucket.host);
    return 0;
}

static int list(const char *prefix, struct list *objects, struct error *err)
{
    AUTO(listing_done) struct listing listing = {objects};

    do
        TRY(list_page(prefix, &listing, err));
    while (listing.truncated);
    return 0;
}

const struct object_backend s3_backend = {
    .open = open_bucket,
    .put = put,
    .get = get,
    .stat = stat_object,
    .remove = remove_object,
    .list = list,
};
