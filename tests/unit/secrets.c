/* Blanking secrets out of replies, and sealing them. */
#include <string.h>
#include <sys/param.h>

#include "common/security/credential_cipher.h"
#include "gateway/secrets/redact.h"
#include "tests/unit/unit.h"

#define AUTO_REDACTOR AUTO(redactor_done)

static void expect_in_any_parts(const char *const *secrets, const char *reply, const char *expected)
{
    for (size_t size = 1; size <= strlen(reply); size++) {
        AUTO_REDACTOR struct redactor redactor = {0};
        AUTO_BUFFER struct buffer out = {0};

        for (const char *const *secret = secrets; *secret; secret++)
            redactor_add(&redactor, *secret);
        for (size_t at = 0; at < strlen(reply); at += size) {
            AUTO_BUFFER struct buffer part = {0};

            buffer_append(&part, reply + at, MIN(size, strlen(reply) - at));
            redact_part(&redactor, &part, at + size >= strlen(reply));
            buffer_append(&out, part.data, part.length);
        }
        assert_string_equal(out.data, expected);
    }
}

TEST(a_secret_is_redacted_wherever_the_reply_is_split)
{
    expect_in_any_parts(TEXTS("sesame"), "sesame, sesesame: sesam", "******, se******: sesam");
    expect_in_any_parts(TEXTS("abab"), "aababab", "a******");
    expect_in_any_parts(TEXTS("first", "second"), "secondfirst!", "***********!");
    expect_in_any_parts(TEXTS("a b", "key"), "a a b, key\n", "a ***, ***\n");
    expect_in_any_parts(TEXTS("****"), "*****", "*****");
}

static size_t withheld_length(const char *secret, const char *text)
{
    AUTO_REDACTOR struct redactor redactor = {0};
    AUTO_BUFFER struct buffer part = {0};

    redactor_add(&redactor, secret);
    buffer_printf(&part, "%s", text);
    redact_part(&redactor, &part, false);
    return strlen(text) - part.length;
}

TEST(the_withheld_length_does_not_reveal_a_correct_guess)
{
    for (const char *const *echo = TEXTS("a: s", "a: ses", "a: xyz", "xxxxsesam", "a: op", "open ");
         *echo; echo++) {
        assert_int_equal(withheld_length("sesame", *echo), withheld_length("Z9-_.=", *echo));
        assert_int_equal(withheld_length("open sesame", *echo),
                         withheld_length("{\"p\": \"\xc3\xa9\"}", *echo));
    }
}

TEST(a_secret_that_contains_another_is_redacted_whole)
{
    expect_in_any_parts(TEXTS("token", "my-token-2"), "my-token-2 token", "********** *****");
    expect_in_any_parts(TEXTS("token", "token-2"), "token-2 token", "******* *****");
}

TEST(only_a_possible_start_of_a_secret_is_withheld)
{
    assert_int_equal(withheld_length("sesame", "data: ses\n\n"), 0);
    assert_int_equal(withheld_length("sesame", "{\"word\":\"ses\"}"), 0);
    assert_int_equal(withheld_length("sesame", "some words"), strlen("words"));
    assert_int_equal(withheld_length("sesame", "longer-than-it"), strlen("sesam"));
    assert_int_equal(withheld_length("open sesame", "data: open\n\n"), 0);
    assert_int_equal(withheld_length("open sesame", "line\na b"), strlen("a b"));
}

TEST(a_credential_decrypts_only_unaltered_and_for_its_owner)
{
    const struct cipher_scope seal = {SETTING_GATEWAY_KEY, "sbx_a", "one"};
    const struct cipher_scope others[] = {
        {SETTING_CREDENTIAL_KEY, "sbx_a", "one"},
        {SETTING_GATEWAY_KEY, "sbx_b", "one"},
        {SETTING_GATEWAY_KEY, "sbx_a", "two"},
    };
    AUTO_RECORD const struct credential *opened = NULL;
    AUTO_BUFFER struct buffer sealed = {0};
    struct error err;

    setting_override(SETTING_GATEWAY_KEY, "a key");
    setting_override(SETTING_CREDENTIAL_KEY, "another key");
    credential_encrypt(seal, &(struct credential){1, "sesame", TEXTS("a.test")}, &sealed);
    assert_null(memmem(sealed.data, sealed.length, "sesame", strlen("sesame")));
    assert_int_equal(credential_decrypt(seal, buffer_bytes(&sealed), &opened, &err), 0);
    assert_string_equal(opened->value, "sesame");
    for (size_t i = 0; i < COUNT(others); i++)
        assert_true(credential_decrypt(others[i], buffer_bytes(&sealed), &opened, &err) < 0);
    for (size_t i = 0; i < sealed.length; i++) {
        assert_true(credential_decrypt(seal, (struct bytes){sealed.data, i}, &opened, &err) < 0);
        sealed.data[i] ^= 1;
        assert_true(credential_decrypt(seal, buffer_bytes(&sealed), &opened, &err) < 0);
        sealed.data[i] ^= 1;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_secret_is_redacted_wherever_the_reply_is_split),
        cmocka_unit_test(the_withheld_length_does_not_reveal_a_correct_guess),
        cmocka_unit_test(a_secret_that_contains_another_is_redacted_whole),
        cmocka_unit_test(only_a_possible_start_of_a_secret_is_withheld),
        cmocka_unit_test(a_credential_decrypts_only_unaltered_and_for_its_owner),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
