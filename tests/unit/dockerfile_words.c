/* The expansion of a Dockerfile's words. The expected results are BuildKit's. */
#include "tests/unit/unit.h"

#include <string.h>

#include "common/dockerfile_words.h"
#include "common/variables.h"
#include "lib/alloc.h"

#define VARIABLES "{\"S\": \"foobarbaz.tar.gz\", \"P\": \"/opt/é\", \"EMPTY\": \"\", \"ARG\": null}"

static void assert_expands(const char *word, char escape, const char *expected)
{
    json_auto_t *variables = json_parse(VARIABLES);
    AUTO_FREE char *result = NULL;
    struct error err;

    assert_int_equal(word_expand(word, escape, variables, &result, &err), 0);
    assert_string_equal(result, expected);
}

TEST(words_expand)
{
    static const char *const cases[][2] = {
        {"${NO-a}/${EMPTY-b}/${EMPTY:-c}/${ARG+d}/${EMPTY+e}/${EMPTY:+f}", "a//c//e/"},
        {"${NO:-${EMPTY:-\"x }y\"}}", "x }y"},
        {"${S#f*b}/${S##f*b}/${S#x}", "arbaz.tar.gz/az.tar.gz/foobarbaz.tar.gz"},
        {"${S%.*}/${S%%.*}/${S%?z}", "foobarbaz.tar/foobarbaz/foobarbaz.tar."},
        {"${S/ba/X}/${S//ba/X}", "fooXrbaz.tar.gz/fooXrXz.tar.gz"},
        {"${S//a?/}/${S/b*r/-}/${S//*/x}", "foobb.t.gz/foo-.gz/x"},
        {"${P//\\//_} ${P%?} ${P##*/}", "_opt_é /opt/ é"},
        {"\\$S'\\$S'\"\\$S\\n\\\\\\\"\"a\\ b$1$$-$", "$S\\$S$S\\n\\\"a b-$"},
    };

    for (size_t i = 0; i < COUNT(cases); i++)
        assert_expands(cases[i][0], '\\', cases[i][1]);
    assert_expands("c:\\`$S\\$P", '`', "c:\\$S\\/opt/é");
}

TEST(a_quoted_word_expands_to_itself)
{
    const char *text = "it's \"${S}\" \\ ` $";

    for (const char *escape = "\\`"; *escape; escape++) {
        AUTO_FREE char *word = word_quote(text, *escape);

        assert_expands(word, *escape, text);
    }
}

TEST(only_an_undeclared_variable_may_come_from_the_base)
{
    json_auto_t *variables = json_parse(VARIABLES);
    char *result = NULL;
    struct error err;

    assert_int_equal(word_expand("${NO?}", '\\', variables, &result, &err), -ENOENT);
    assert_int_equal(word_expand("${ARG?}", '\\', variables, &result, &err), -EINVAL);
    assert_int_equal(word_expand("${EMPTY:?}", '\\', variables, &result, &err), -EINVAL);
}

TEST(a_costly_pattern_is_refused)
{
    static char value[KIB(64)];
    char *result = NULL;
    struct error err;

    memset(value, 'a', sizeof(value) - 1);

    json_auto_t *variables = json_pack("{s:s}", "A", value);
    assert_int_equal(word_expand("${A//a*b/c}", '\\', variables, &result, &err), -EINVAL);
}

TEST(a_recipe_tells_empty_from_unset)
{
    json_auto_t *variables = json_parse("{\"EMPTY\": \"\"}");
    AUTO_FREE char *text = expand_variables("${NO-a}${EMPTY-b}${EMPTY:-c}${EMPTY+d}", variables);

    assert_string_equal(text, "acd");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_expand),
        cmocka_unit_test(a_quoted_word_expands_to_itself),
        cmocka_unit_test(only_an_undeclared_variable_may_come_from_the_base),
        cmocka_unit_test(a_costly_pattern_is_refused),
        cmocka_unit_test(a_recipe_tells_empty_from_unset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
