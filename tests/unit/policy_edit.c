/* Tests the parsing of hosts, and checks edits of a policy against the gateway's decisions. */
#include "common/network/policy_edit.h"

#include <string.h>

#include "common/network/host_pattern.h"
#include "gateway/policy/decide.h"
#include "lib/alloc.h"
#include "tests/unit/unit.h"

#define SEQUENCE_LENGTH 3
#define E2B_OPEN "{\"egress\": {\"default_action\": \"allow\", \"precedence\": \"allow\"}}"
#define E2B_CLOSED \
    "{\"egress\": {\"precedence\": \"allow\", \"allow\": [{\"wildcard_domain\": \"*.X.test\"}]}}"

static const char *const patterns[] = {
    "all",         "*.x.test", "*.a.x.test",     "b.a.x.test",   "b.a.x.test:22",
    "c.x.test:80", "y.test",   "203.0.113.0/24", "203.0.113.10", "203.0.113.10:80",
};
/* The names all lead to 198.51.100.1, which no pattern covers. */
static const char *const destinations[] = {
    "b.a.x.test:80", "b.a.x.test:22",   "d.a.x.test:80",   "c.x.test:80",     "c.x.test:22",
    "y.test:80",     "203.0.113.10:80", "203.0.113.10:22", "203.0.113.11:80", "z.test:80",
};

static struct host_pattern pattern_of(const char *text)
{
    struct host_pattern pattern;
    struct error err;

    assert_int_equal(host_pattern_parse(text, &pattern, &err), 0);
    return pattern;
}

/* Port 80 gets HTTP, and any other port gets a protocol that is neither HTTP nor TLS. */
static bool reaches(json_t *document, const char *destination)
{
    struct host_pattern to = pattern_of(destination);
    struct flow_facts facts = {
        .content = to.port == HTTP_PORT ? CONTENT_HTTP : CONTENT_OPAQUE,
        .name = to.names.domain,
        .host = to.names.domain,
        .address = to.kind == HOST_NAMES ? IPV4(198, 51, 100, 1) : to.addresses.address,
        .port = to.port,
    };
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;

    assert_int_equal(policy_parse(document, &policy, &(struct policy_path){0}, &err), 0);
    return decide(policy, &(struct cidr_list){0}, &facts).allowed;
}

static bool matches(const char *pattern, const char *destination)
{
    struct host_pattern outer = pattern_of(pattern), to = pattern_of(destination);

    return host_pattern_covers(&outer, &to) && (!outer.port || outer.port == to.port);
}

/* Returns the new policy, or NULL if the edit is refused. */
static json_t *edited(const json_t *document, const char *action, const char *host)
{
    json_auto_t *edit = policy_edit_new(action, TEXTS(host));
    json_t *result = NULL;
    struct error err;

    return policy_edit_apply(document, edit, &result, &err) == 0 ? result : NULL;
}

static void check_allowed(json_t *after, const char *pattern, const char *destination)
{
    struct host_pattern host = pattern_of(pattern), to = pattern_of(destination);
    AUTO_OWNING_LIST struct list denied = {0};
    bool is_excused = to.port != HTTP_PORT && to.kind == HOST_NAMES && !host.port;

    policy_list_denials_within(after, TEXTS(pattern), &denied);
    for (size_t i = 0; i < denied.count; i++)
        is_excused |= matches(denied.items[i], destination);
    assert_true(is_excused || reaches(after, destination));
}

static void check_edit(json_t *before, json_t *after, const char *action, const char *pattern)
{
    json_auto_t *again = edited(after, action, pattern);

    assert_true(json_equal(after, again));
    for (size_t i = 0; i < COUNT(destinations); i++) {
        const char *to = destinations[i];

        if (!matches(pattern, to))
            assert_int_equal(reaches(before, to), reaches(after, to));
        else if (text_equal(action, EDIT_DENY))
            assert_false(reaches(after, to));
        else if (reaches(before, to))
            assert_true(reaches(after, to));
        else
            check_allowed(after, pattern, to);
    }
}

static void check_sequences(json_t *before, int length)
{
    bool is_open =
        text_equal(json_get_text(json_object_get(before, "egress"), "default_action"), "allow");

    for (size_t i = 0; length > 0 && i < 2 * COUNT(patterns); i++) {
        const char *action = i % 2 ? EDIT_DENY : EDIT_ALLOW;
        json_auto_t *after = edited(before, action, patterns[i / 2]);

        /* Under an allow list, a denial is never refused. */
        assert_true(after || is_open || text_equal(action, EDIT_ALLOW));
        if (!after)
            continue;
        check_edit(before, after, action, patterns[i / 2]);
        check_sequences(after, length - 1);
    }
}

TEST(an_edit_changes_what_it_names_and_nothing_else)
{
    for (const char *const *text = TEXTS("{}", E2B_OPEN, E2B_CLOSED); *text; text++) {
        json_auto_t *document = json_parse(*text);

        check_sequences(document, SEQUENCE_LENGTH);
    }
}

TEST(the_last_edit_of_a_host_wins)
{
    for (const char *const *first = TEXTS("all", "*.x.test", "y.test"); *first; first++) {
        json_auto_t *start = edited(NULL, EDIT_ALLOW, *first);
        json_auto_t *denied = edited(start, EDIT_DENY, "C.x.test.");
        json_auto_t *allowed = edited(denied, EDIT_ALLOW, "c.x.test");
        json_auto_t *denied_again = edited(allowed, EDIT_DENY, "c.x.test");

        assert_false(reaches(denied, "c.x.test:80"));
        assert_true(reaches(allowed, "c.x.test:80"));
        assert_false(reaches(denied_again, "c.x.test:80"));
    }
}

TEST(an_edit_that_a_policy_cannot_express_is_refused)
{
    json_auto_t *wide = edited(NULL, EDIT_ALLOW, "*.x.test");
    json_auto_t *narrowed = edited(wide, EDIT_DENY, "*.a.x.test");

    assert_non_null(narrowed);
    assert_null(edited(narrowed, EDIT_ALLOW, "b.a.x.test"));
}

TEST(a_malformed_host_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"https://a.test/", "is a URL"},
        {"a.test/path", "has a path"},
        {"a.test:0", "has a port"},
        {"a.test:https", "has a port"},
        {"192.0.2.0/24:x", "has a port"},
        {"2001:db8::1", "IPv6"},
        {"[::1]:80", "IPv6"},
        {"a.test,b.test", "each host by itself"},
        {"git@a.test", "has an @"},
        {"*", "misplaced *"},
        {"a.*.test", "misplaced *"},
        {".a.test", "starts with a dot"},
        {"192.0.2.300", "not an address"},
        {"192.0.2.0/33", "not an address"},
        {"a..test", "not a valid name"},
        {"\033[2J", "\\x1b"},
        {"ALL.", "lower case"},
        {"all:443", "0.0.0.0/0:PORT"},
    };
    struct error err;

    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_int_equal(host_pattern_parse(cases[i][0], &(struct host_pattern){0}, &err), -EILSEQ);
        assert_non_null(strstr(err.message, cases[i][1]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_edit_changes_what_it_names_and_nothing_else),
        cmocka_unit_test(the_last_edit_of_a_host_wins),
        cmocka_unit_test(an_edit_that_a_policy_cannot_express_is_refused),
        cmocka_unit_test(a_malformed_host_is_refused_with_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
