/* Checks extent lists against a simple page-by-page model. */
#include "services/snapshots/chunks/extents.h"

#include "services/snapshots/chunks/index.h"
#include "tests/unit/unit.h"

#define PAGES 64
#define ROUNDS 2000

static unsigned seed = 1;

/* Uses few chunks, and mostly keeps a page at its own position, so that two files overlap a lot. */
static struct extents random_file(int64_t addresses[PAGES], bool with_unknown)
{
    struct extents extents = {0};
    int kind = 0;

    for (int64_t page = 0; page < PAGES; page++) {
        if (rand_r(&seed) % 4 == 0)
            kind = rand_r(&seed) % (with_unknown ? 5 : 4);
        addresses[page] = kind == 0   ? HOLE
                          : kind == 4 ? UNKNOWN_ADDRESS
                          : kind == 3 ? ADDRESS(1, PAGES - page)
                                      : ADDRESS(kind, page);
        if (addresses[page] != HOLE)
            extents_add(&extents, (struct extent){page, 1, addresses[page]});
    }
    return extents;
}

/* Returns whether the page is listed. */
static bool look_up(const struct extents *extents, int64_t page, int64_t *address)
{
    *address = HOLE;
    EXTENTS_EACH (extents, run) {
        if (page < run->start || page - run->start >= run->count)
            continue;
        *address = run->address < 0 ? run->address : run->address + page - run->start;
        return true;
    }
    return false;
}

TEST(applying_the_changes_turns_old_into_new)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t before[PAGES], after[PAGES], address, length = rand_r(&seed) % (PAGES + 1);
        AUTO_EXTENTS struct extents old = random_file(before, true);
        AUTO_EXTENTS struct extents new = random_file(after, true);
        AUTO_EXTENTS struct extents changes = extents_changed(&old, &new);
        AUTO_EXTENTS struct extents result = extents_overlay(&old, &changes, length);

        for (int64_t page = 0; page < PAGES; page++) {
            assert_int_equal(look_up(&changes, page, &address),
                             before[page] != after[page] || after[page] == UNKNOWN_ADDRESS);
            look_up(&result, page, &address);
            assert_int_equal(address, page < length ? after[page] : HOLE);
        }
    }
}

TEST(runs_survive_encoding_and_decoding)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t addresses[PAGES], address;
        AUTO_EXTENTS struct extents original = random_file(addresses, false);
        AUTO_BUFFER struct buffer stored = {0};

        runs_encode(&stored, &original);

        AUTO_EXTENTS struct extents read =
            runs_decode(&(struct stored_file){.runs = buffer_bytes(&stored)});
        for (int64_t page = 0; page < PAGES; page++) {
            look_up(&read, page, &address);
            assert_int_equal(address, addresses[page]);
        }
    }
}

TEST(the_stored_form_of_a_run_is_unchanged)
{
    static const uint8_t stored[] = {3, 1, 0, 0, 2, 0, 0, 0, 7, 0, 0, 0, 9, 0, 0, 0};
    AUTO_EXTENTS struct extents read =
        runs_decode(&(struct stored_file){.runs = {stored, sizeof(stored)}});

    assert_int_equal(read.count, 1);
    assert_memory_equal(read.items, (&(struct extent){259, 2, ADDRESS(7, 9)}), sizeof(*read.items));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(applying_the_changes_turns_old_into_new),
        cmocka_unit_test(runs_survive_encoding_and_decoding),
        cmocka_unit_test(the_stored_form_of_a_run_is_unchanged),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
