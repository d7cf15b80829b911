/* Object storage in an S3 bucket, where a key follows the prefix. Its times are whole seconds. */
#include <string.h>

#include "lib/alloc.h"
#include "lib/async/fiber.h"
#include "lib/service/settings.h"
#include "lib/text.h"
#include "services/snapshots/objects/objects.h"
#include "services/snapshots/objects/s3/http.h"
#include "services/snapshots/objects/s3/signature.h"
#include "services/snapshots/objects/s3/xml.h"

/* No attempt begins later than this after the first. */
#define RETRY_FOR SECONDS(10)
#define FIRST_DELAY_MS 50
#define MAX_PAGE_LENGTH MIB(16)
/* What needs no escaping in a path. Berth's keys are made of these too. */
#define PLAIN LETTERS DIGITS "-_./"

struct request {
    const char *method, *key; /* no key for the bucket itself */
    const char *query;
    struct bytes body;
    size_t limit;
};

struct listing {
    struct list *objects;
    char *key, *next_token;
    int64_t written_us;
    bool truncated, understood;
};

static struct {
    const char *scheme;
    char *host;
    char *root;   /* the bucket's path: "/NAME", or "" if it is in the host's name */
    char *prefix; /* empty, or with a final slash */
} bucket;

static int find_bucket(const char *name, struct error *err)
{
    const char *endpoint = setting_given(SETTING_S3_ENDPOINT);
    const char *host = text_after(endpoint, "https://") ?: text_after(endpoint, "http://");

    if (endpoint && (!host || !*host ||
                     strspn(host + strcspn(host, "/"), "/") != strlen(host + strcspn(host, "/"))))
        return fail(err, EINVAL, "--s3-endpoint must be https://HOST[:PORT] or http://HOST[:PORT]");
    bucket.scheme = text_after(endpoint, "http://") ? "http" : "https";

    /* AWS's certificates do not cover a bucket's name that has a dot in it. */
    bool in_host = !endpoint && !strchr(name, '.');
    bucket.host = endpoint ? xstrndup(host, strcspn(host, "/"))
                           : xasprintf("%s%ss3.%s.%s", in_host ? name : "", in_host ? "." : "",
                                       identity_region(), identity_domain());
    bucket.root = in_host ? xstrdup("") : xasprintf("/%s", name);
    return 0;
}

static int open_bucket(const char *place, struct error *err)
{
    AUTO_FREE char *name = xstrdup(text_after(place, S3_SCHEME));
    char *prefix = name;

    if (!text_made_of(name, PLAIN, 512) || *name == '/' || strstr(name, "//") || strstr(name, "/."))
        return fail(err, EINVAL,
                    "--objects must be s3://BUCKET or s3://BUCKET/PREFIX, in letters, digits, - _ "
                    "and .");
    strsep(&prefix, "/");
    bucket.prefix = !prefix || !*prefix
                        ? xstrdup("")
                        : xasprintf("%s%s", prefix, prefix[strlen(prefix) - 1] == '/' ? "" : "/");
    exchanges_set_up();
    TRY(find_bucket(name, err));
    return identity_set_up(err);
}

/* -ENOTCONN is worth another attempt. */
static int judge(const struct request *request, const struct answer *answer, struct error *err)
{
    if (answer->status / 100 == 2)
        return 0;

    /* AWS names the region in a header, and some other servers only in the body. */
    AUTO_FREE char *in_body = xml_find(buffer_bytes(&answer->body), "Region");
    const char *region = *answer->region ? answer->region : in_body;
    if (answer->status >= 300 && answer->status <= 400 && text_is_name(region) &&
        !text_equal(region, identity_region()))
        return fail(err, EIO, "the bucket is in %s, not %s; give --s3-region %s", region,
                    identity_region(), region);

    AUTO_FREE char *found = xml_find(buffer_bytes(&answer->body), "Code");
    const char *code = text_made_of(found, LETTERS DIGITS ".", 64) ? found : "";
    /* A bare 404 may be a proxy's, unless it answers a HEAD, which gets no body. */
    bool absent = answer->status == 404 &&
                  (text_equal(request->method, "HEAD") || text_equal(code, "NoSuchKey"));
    bool passing = answer->status >= 500 || answer->status == 429 || answer->status == 408 ||
                   text_equal(code, "RequestTimeout");
    return fail(err,
                absent    ? ENOENT
                : passing ? ENOTCONN
                          : EIO,
                "it answered %ld %s", answer->status, code);
}

static int attempt(const struct request *request, struct answer *answer, struct error *err)
{
    AUTO_FREE char *path =
        xasprintf("%s/%s%s", bucket.root, request->key ? bucket.prefix : "", request->key ?: "");
    AUTO_FREE char *url = xasprintf("%s://%s%s%s%s", bucket.scheme, bucket.host, path,
                                    request->query ? "?" : "", request->query ?: "");
    AUTO_IDENTITY struct identity identity = {0};
    AUTO_OWNING_LIST struct list headers = {0};

    TRY(identity_get(&identity, err));
    list_add_format(&headers, "Content-Type: application/octet-stream");
    signature_add_headers(&headers,
                          &(struct signable){request->method, bucket.host, path,
                                             request->query ?: "", request->body, identity_region(),
                                             wall_us()},
                          &identity);
    TRY(exchange_run(
        (struct exchange){request->method, url, &headers, request->body, request->limit}, answer,
        err));
    return judge(request, answer, err);
}

/* Every request is safe to make twice. */
static int perform(struct request request, struct answer *answer, struct error *err)
{
    int64_t deadline = deadline_in(RETRY_FOR);
    int result;

    for (uint32_t delay = FIRST_DELAY_MS;
         (result = attempt(&request, answer, err)) == -ENOTCONN && deadline_in(delay) < deadline;
         delay *= 2)
        fiber_sleep(delay / 2 + arc4random_uniform(delay / 2));
    return result < 0 ? fail_context(err, "S3 at %s: %s %s", bucket.host, request.method,
                                     request.key ?: "the list of objects")
                      : 0;
}

static int put(const char *key, struct bytes value, struct error *err)
{
    AUTO_ANSWER struct answer answer = {0};

    return perform((struct request){"PUT", key, .body = value, .limit = KIB(64)}, &answer, err);
}

static int get(const char *key, size_t limit, struct buffer *value, struct error *err)
{
    AUTO_ANSWER struct answer answer = {0};

    TRY(perform((struct request){"GET", key, .limit = limit}, &answer, err));
    buffer_append(value, answer.body.data, answer.body.length);
    return 0;
}

static int64_t written_us(const char *key, struct error *err)
{
    AUTO_ANSWER struct answer answer = {0};

    TRY(perform((struct request){"HEAD", key}, &answer, err));
    return answer.modified_us < 0 ? fail(err, EIO, "S3 did not say when %s was written", key)
                                  : answer.modified_us;
}

static int remove_object(const char *key, struct error *err)
{
    AUTO_ANSWER struct answer answer = {0};
    int result = perform((struct request){"DELETE", key, .limit = KIB(64)}, &answer, err);

    return result == -ENOENT ? 0 : result;
}

static void listing_done(struct listing *listing)
{
    free(listing->key);
    free(listing->next_token);
}

/* Keys that are not Berth's, such as the folders that some servers list, are left out. */
static void read_element(void *argument, const char *name, const char *text)
{
    struct listing *listing = argument;
    const char *key = text_after(listing->key, bucket.prefix);

    if (text_equal(name, "Key")) {
        free(listing->key);
        listing->key = xstrdup(text);
    } else if (text_equal(name, "LastModified")) {
        listing->written_us = xml_time_us(text);
    } else if (text_equal(name, "Contents")) {
        if (text_made_of(key, PLAIN, 1024) && key[strlen(key) - 1] != '/')
            list_add(listing->objects, object_new(key, listing->written_us));
    } else if (text_equal(name, "NextContinuationToken")) {
        free(listing->next_token);
        listing->next_token = xstrdup(text);
    } else if (text_equal(name, "IsTruncated")) {
        listing->truncated = text_equal(text, "true");
    } else if (text_equal(name, "ListBucketResult")) {
        listing->understood = !listing->truncated || listing->next_token;
    }
}

/* A list that fell short unnoticed would have the collector delete what is needed. */
static int list_page(const char *prefix, struct listing *listing, struct error *err)
{
    AUTO_FREE char *token = TAKE(listing->next_token);
    AUTO_BUFFER struct buffer query = {0};
    AUTO_ANSWER struct answer answer = {0};

    if (token) {
        buffer_printf(&query, "continuation-token=");
        url_append_escaped(&query, token);
    }
    buffer_printf(&query, "%slist-type=2&prefix=", token ? "&" : "");
    url_append_escaped(&query, bucket.prefix);
    url_append_escaped(&query, prefix);
    TRY(perform((struct request){"GET", .query = query.data, .limit = MAX_PAGE_LENGTH}, &answer,
                err));
    listing->truncated = listing->understood = false;
    if (!xml_visit(buffer_bytes(&answer.body), read_element, listing) || !listing->understood)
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

const struct object_storage s3_storage = {open_bucket, put, get, written_us, remove_object, list};
