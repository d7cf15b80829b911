#include "services/snapshots/objects/s3/signature.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <string.h>
#include <time.h>

#include "lib/alloc.h"
#include "lib/digest.h"
#include "lib/text.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

/* Computes the HMAC of each text, using the previous result as the key. */
static struct digest hmac_chain(const char *secret_key, const char *const *texts)
{
    AUTO_FREE char *first_key = xasprintf("AWS4%s", secret_key);
    struct bytes key = {first_key, strlen(first_key)};
    uint8_t sums[2][SHA256_DIGEST_LENGTH];
    struct digest signature;

    for (size_t i = 0; texts[i]; i++)
        key = (struct bytes){
            check_allocation(HMAC(EVP_sha256(), key.data, (int)key.length,
                                  (const uint8_t *)texts[i], strlen(texts[i]), sums[i % 2], NULL)),
            SHA256_DIGEST_LENGTH};
    text_hex(signature.text, key.data, key.length);
    return signature;
}

void signature_add_headers(struct list *headers, const struct request_to_sign *request,
                           const struct s3_credentials *credentials)
{
    struct digest content = digest_of(request->body.data, request->body.length);
    AUTO_BUFFER struct buffer canonical = {0};
    AUTO_BUFFER struct buffer names = {0};
    time_t seconds = request->time_us / 1000000;
    char timestamp[32], day[16];
    struct tm utc;

    strftime(timestamp, sizeof(timestamp), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &utc));
    strftime(day, sizeof(day), "%Y%m%d", &utc);

    const char *const fields[][2] = {{"host", request->host},
                                     {"x-amz-content-sha256", content.text},
                                     {"x-amz-date", timestamp},
                                     {"x-amz-security-token", credentials->session_token}};
    buffer_printf(&canonical, "%s\n%s\n%s\n", request->method, request->path, request->query);
    for (size_t i = 0; i < COUNT(fields) && fields[i][1]; i++) {
        list_add_format(headers, "%s: %s", fields[i][0], fields[i][1]);
        buffer_printf(&canonical, "%s:%s\n", fields[i][0], fields[i][1]);
        buffer_printf(&names, "%s%s", i ? ";" : "", fields[i][0]);
    }
    buffer_printf(&canonical, "\n%s\n%s", names.data, content.text);

    AUTO_FREE char *scope = xasprintf("%s/%s/s3/aws4_request", day, request->region);
    AUTO_FREE char *string_to_sign =
        xasprintf(ALGORITHM "\n%s\n%s\n%s", timestamp, scope, digest_of_text(canonical.data).text);
    struct digest signature = hmac_chain(
        credentials->secret_key, TEXTS(day, request->region, "s3", "aws4_request", string_to_sign));
    list_add_format(headers,
                    "Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                    credentials->access_key, scope, names.data, signature.text);
}
