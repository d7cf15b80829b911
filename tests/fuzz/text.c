/*
 * Sanitizes a guest's text for display, and parses it as a /proc file and as an account file.
 * Covers lib/text.c lib/os/users.c common/procfs.c
 */
#include <sys/param.h>

#include "common/procfs.h"
#include "lib/json.h"
#include "lib/os/users.h"
#include "tests/fuzz/harness/fuzz.h"

void fuzz_set_up(void)
{
    SEED("é 日本 🙂 \xed\xa0\x80 \xe2\x80\xae\xe2\x80\xac \x1b[2J \xc2\x9b \xf0\x9f");
    SEED("cpu  1 2 3 4 5 6 70368744177664\nMemTotal: -5 kB\n");
    SEED("user:x:1000:1000::/home/user:/bin/sh\nsudo:x:27:a,user\n");
}

static bool is_utf8(const char *text)
{
    json_auto_t *string = json_string(text);

    return string != NULL;
}

static void check_accounts(char *text, const char *name)
{
    AUTO_FCLOSE FILE *users = fmemopen(text, strlen(text), "r");
    AUTO_FCLOSE FILE *groups = fmemopen(text, strlen(text), "r");
    struct user user;

    assert(user_read(name, users, groups, &user) ? user.group_count <= MAX_GROUPS : name != NULL);
}

void fuzz(struct bytes input)
{
    AUTO_FREE char *text = text_of(input);
    AUTO_FREE char *valid = text_to_valid_utf8(text);
    AUTO_FREE char *printable = text_printable(text);

    assert(is_utf8(valid) && is_utf8(text) == text_equal(valid, text));
    assert(is_utf8(printable) && !strpbrk(printable, "\a\b\n\r\x1b") &&
           !strstr(printable, "\xc2\x9b"));
    assert(text_incomplete_utf8_length(input.data, input.length) <= MIN(input.length, 3));
    assert(text_incomplete_utf8_length(valid, strlen(valid)) == 0);
    assert(procfs_cpu_us(text) >= 0 && procfs_number(text, "MemTotal:", 0) * 1024 >= 0);
    check_accounts(text, NULL);
    check_accounts(text, "user:sudo");
}
