/*
 * Edits of a network policy, one on each line: + to allow or - to deny, and then a host or a list.
 * Covers common/network/host_pattern.c common/network/policy_edit.c
 */
#include "common/network/policy_edit.h"

#include <string.h>

#include "common/network/host_pattern.h"
#include "tests/fuzz/harness/fuzz.h"

#define MAX_EDITS 16

void fuzz_set_up(void)
{
    SEED("+all\n-*.bücher.test\n+A.bücher.test.:22\n+@list");
    SEED("+203.0.113.0/24\n-203.0.113.1:80\n-0.0.0.0/0\n+https://a.test/\n-all");
}

static int load_list(void *context UNUSED, const char *name UNUSED, json_t **hosts,
                     struct error *err UNUSED)
{
    *hosts = json_pack("[s,s]", "*.a.test", "203.0.113.1:22");
    return 0;
}

static void apply_line(json_t **policy, const char *line)
{
    AUTO_OWNING_LIST struct list hosts = {0};
    AUTO_OWNING_LIST struct list reparsed = {0};
    json_t *edited = NULL;
    struct error err;

    if (!*line || host_patterns_expand(TEXTS(line + 1), load_list, NULL, &hosts, &err) < 0)
        return;
    /* Hosts are parsed again by each program that they pass through. */
    assert(host_patterns_expand(list_array(&hosts), load_list, NULL, &reparsed, &err) == 0);
    assert(text_equal(hosts.items[0], reparsed.items[0]));
    assert(text_equal(hosts.items[0], ALL_HOSTS) == text_equal(line + 1, ALL_HOSTS));

    json_auto_t *edit = policy_edit_new(*line == '-' ? EDIT_DENY : EDIT_ALLOW, list_array(&hosts));
    if (policy_edit_apply(*policy, edit, &edited, &err) < 0) {
        assert(text_after(err.message, "cannot "));
        return;
    }
    json_decref(*policy);
    *policy = edited;
}

void fuzz(struct bytes input)
{
    AUTO_FREE char *text = text_of(input);
    json_auto_t *policy = NULL;
    char *rest = text;

    for (int i = 0; rest && i < MAX_EDITS; i++)
        apply_line(&policy, strsep(&rest, "\n"));
}
