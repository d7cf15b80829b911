#include "tests/unit/unit.h"

#include <string.h>

#include "lib/clock.h"
#include "lib/digest.h"
#include "lib/id.h"
#include "lib/list.h"
#include "lib/map.h"
#include "lib/text.h"

TEST(a_buffer_keeps_order_as_it_is_filled_and_drained)
{
    AUTO_BUFFER struct buffer buffer = {0};

    for (int written = 0, expected = 0, got; written < 10000;) {
        for (int i = 0; i < 3; i++, written++)
            buffer_append(&buffer, &written, sizeof(written));
        for (int i = 0; i < 2; i++, expected++) {
            assert_int_equal(buffer_drain(&buffer, &got, sizeof(got)), sizeof(got));
            assert_int_equal(got, expected);
        }
    }
}

TEST(a_map_and_a_list_return_what_was_added)
{
    AUTO(map_done) struct map map = {0};
    AUTO_OWNING_LIST struct list keys = {0};
    char *value;

    for (int i = 0; i < 1000; i++) {
        list_add_format(&keys, "%d", i * 7919 % 1000);
        assert_null(map_put(&map, keys.items[i], keys.items[i]));
    }
    assert_int_equal(array_length(list_array(&keys)), 1000);
    MAP_EACH (&map, value)
        if (strlen(value) == 3)
            assert_ptr_equal(map_remove(&map, value), value);
    assert_int_equal(map.count, 100);
    assert_string_equal(map_get(&map, "42"), "42");
    assert_null(map_get(&map, "420"));
}

TEST(text_is_made_valid_and_printable)
{
    AUTO_FREE char *valid = text_to_valid_utf8("é\xe9\xed\xa0\x80\xc0\xaf\xf0\x9f");
    AUTO_FREE char *printable = text_printable("é\n\x1b[\xc2\x9b\xff");

    assert_string_equal(valid, "é\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
    assert_string_equal(printable, "é\\x0a\\x1b[\\xc2\\x9b\\xff");
    assert_int_equal(text_incomplete_utf8_length("a\xf0\x9f\x99", 4), 3);
    assert_int_equal(text_incomplete_utf8_length("a\xf0\x9f\x99\x82", 5), 0);
    assert_int_equal(text_incomplete_utf8_length("\x80", 1), 0);
    assert_true(text_could_be_utf8("\x99\x82-\0\xc3\xa9", 6));
    assert_false(text_could_be_utf8("-\x82-", 3));
    assert_false(text_could_be_utf8("-\xc3\xa9", 2));
}

TEST(numbers_and_durations_are_read_whole)
{
    int64_t number;

    assert_true(text_to_integer("-5", -5, 5, &number) && number == -5);
    for (const char *const *bad = TEXTS("", " 1", "1 ", "+1", "1.0", "9223372036854775808"); *bad;
         bad++)
        assert_false(text_to_integer(*bad, INT64_MIN, INT64_MAX, &number));
    assert_int_equal(duration_parse("1.5m", &number), 0);
    assert_int_equal(number, 90000);
    for (const char *const *bad =
             TEXTS("", "s", "5", "0s", "-1s", "1e3s", "1.2.3s", "5ms", "99999d");
         *bad; bad++)
        assert_int_equal(duration_parse(*bad, &number), -EINVAL);
}

TEST(base64_is_strict)
{
    AUTO_BUFFER struct buffer out = {0};

    for (const char *const *bad = TEXTS("YQ", "YQ=a", "Y===", "YQ==YQ==", "YW I", "YW-_"); *bad;
         bad++)
        assert_false(base64_decode(&out, *bad, strlen(*bad)));
    for (const char *const *good = TEXTS("", "YQ==", "YmM=", "ZGVm"); *good; good++)
        assert_true(base64_decode(&out, *good, strlen(*good)));
    assert_string_equal(out.data, "abcdef");
}

TEST(ids_are_version_7_uuids)
{
    struct id id = id_new("sbx_");

    assert_true(id_is_valid(id.text, "sbx_"));
    assert_int_equal(id.text[strlen("sbx_") + 14], '7');
    assert_true(id_is_valid(id_with_prefix("op_", id.text).text, "op_"));
    assert_false(id_is_valid(id.text, "op_"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_keeps_order_as_it_is_filled_and_drained),
        cmocka_unit_test(a_map_and_a_list_return_what_was_added),
        cmocka_unit_test(text_is_made_valid_and_printable),
        cmocka_unit_test(numbers_and_durations_are_read_whole),
        cmocka_unit_test(base64_is_strict),
        cmocka_unit_test(ids_are_version_7_uuids),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
