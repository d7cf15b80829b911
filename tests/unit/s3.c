#include "services/snapshots/objects/s3/signature.h"
#include "services/snapshots/objects/s3/xml.h"
#include "tests/unit/unit.h"

#include <string.h>

#define MAY_24_2013_US (1369353600 * 1000000L)

static const struct request_to_sign listing = {.method = "GET",
                                               .host = "examplebucket.s3.amazonaws.com",
                                               .path = "/",
                                               .query = "max-keys=2&prefix=J",
                                               .region = "us-east-1",
                                               .time_us = MAY_24_2013_US};

/* The worked example in AWS's guide to signing requests to S3. */
static void a_signature_is_the_one_that_aws_publishes(void **state UNUSED)
{
    AUTO_OWNING_LIST struct list headers = {0};

    signature_add_headers(&headers, &listing,
                          &(struct s3_credentials){"AKIAIOSFODNN7EXAMPLE",
                                                   "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"});
    assert_string_equal(
        headers.items[headers.count - 1],
        "Authorization: AWS4-HMAC-SHA256 "
        "Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request, "
        "SignedHeaders=host;x-amz-content-sha256;x-amz-date, "
        "Signature=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7");
}

static void a_session_token_is_sent_and_signed(void **state UNUSED)
{
    AUTO_OWNING_LIST struct list headers = {0};

    signature_add_headers(&headers, &listing, &(struct s3_credentials){"id", "secret", "token"});
    assert_string_equal(headers.items[headers.count - 2], "x-amz-security-token: token");
    assert_non_null(strstr(headers.items[headers.count - 1], "x-amz-date;x-amz-security-token,"));
}

static void a_listed_time_is_rounded_to_whole_seconds(void **state UNUSED)
{
    assert_int_equal(xml_time_us("2013-05-24T00:00:00.999Z"), MAY_24_2013_US);
    assert_true(xml_time_us("soon") < 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_signature_is_the_one_that_aws_publishes),
        cmocka_unit_test(a_session_token_is_sent_and_signed),
        cmocka_unit_test(a_listed_time_is_rounded_to_whole_seconds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
