/* Blanking secrets out of replies, and sealing them. */
#include <string.h>
#include <sys/param.h>

#include "common/security/credential_cipher.h"
#include "gateway/http/redact.h"
#include "tests/unit/unit.h"

#define AUTO_SCRUBBER AUTO(scrubber_done)

static void expect_in_any_parts(const char *const *secrets, const char *reply, const char *expected)
{
    for (size_t size = 1; size <= strlen(reply); size++) {
        AUTO_SCRUBBER struct scrubber scrubber = {0};
        AUTO_BUFFER struct buffer out = {0};

        for (const char *const *secret = secrets; *secret; secret++)
            scrubber_add(&scrubber, *secret);
        for (size_t at = 0; at < strlen(reply); at += size) {
            AUTO_BUFFER struct buffer part = {0};

            buffer_append(&part, reply + at, MIN(size, strlen(reply) - at));
            scrub_part(&scrubber, &part, at + size >= strlen(reply));
            buffer_append(&out, part.data, part.length);
        }
        assert_string_equal(out.data, expected);
    }
}

TEST(a_secret_is_blanked_wherever_the_reply_is_cut)
{
    expect_in_any_parts(TEXTS("sesame"), "sesame, sesesame: sesam", "******, se******: sesam");
    expect_in_any_parts(TEXTS("abab"), "aababab", "a******");
    expect_in_any_parts(TEXTS("first", "second"), "secondfirst!", "***********!");
    expect_in_any_parts(TEXTS("a b", "key"), "a a b, key\n", "a ***, ***\n");
    expect_in_any_parts(TEXTS("****"), "*****", "*****");
}

static size_t held_back(const char *secret, const char *text)
{
    AUTO_SCRUBBER struct scrubber scrubber = {0};
    AUTO_BUFFER struct buffer part = {0};

    scrubber_add(&scrubber, secret);
    buffer_printf(&part, "%s", text);
    scrub_part(&scrubber, &part, false);
    return strlen(text) - part.length;
}

TEST(what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one)
{
    for (const char *const *echo = TEXTS("a: s", "a: ses", "a: xyz", "xxxxsesam", "a: op", "open ");
         *echo; echo++) {
        assert_int_equal(held_back("sesame", *echo), held_back("Z9-_.=", *echo));
        assert_int_equal(held_back("open sesame", *echo),
                         held_back("{\"p\": \"\xc3\xa9\"}", *echo));
    }
}

TEST(a_secret_that_holds_another_is_blanked_whole)
{
    expect_in_any_parts(TEXTS("token", "my-token-2"), "my-token-2 token", "********** *****");
    expect_in_any_parts(TEXTS("token", "token-2"), "token-2 token", "******* *****");
}

TEST(only_what_could_start_a_secret_of_that_kind_is_held_back)
{
    assert_int_equal(held_back("sesame", "data: ses\n\n"), 0);
    assert_int_equal(held_back("sesame", "{\"word\":\"ses\"}"), 0);
    assert_int_equal(held_back("sesame", "some words"), strlen("words"));
    assert_int_equal(held_back("sesame", "longer-than-it"), strlen("sesam"));
    assert_int_equal(held_back("open sesame", "data: open\n\n"), 0);
    assert_int_equal(held_back("open sesame", "line\na b"), strlen("a b"));
}

TEST(a_seal_opens_only_unaltered_and_for_its_own_holder)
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
        cmocka_unit_test(a_secret_is_blanked_wherever_the_reply_is_cut),
        cmocka_unit_test(what_is_held_back_does_not_tell_a_right_guess_from_a_wrong_one),
        cmocka_unit_test(a_secret_that_holds_another_is_blanked_whole),
        cmocka_unit_test(only_what_could_start_a_secret_of_that_kind_is_held_back),
        cmocka_unit_test(a_seal_opens_only_unaltered_and_for_its_own_holder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
