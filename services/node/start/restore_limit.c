#include "services/node/start/restore_limit.h"

#include <unistd.h>

#include "lib/async/fiber.h"
#include "lib/text.h"

#define TURNS_PER_CPU 2
#define TURN_LENGTH SECONDS(10)
/* Nothing announces that a turn has lapsed. */
#define LOOK_AGAIN_AFTER SECONDS(1)

static LIST_HEAD(, turn) turns;
static struct condition one_ended;

/* Those that have not lapsed; of one organization, or with NULL of all. */
static long count_turns(const struct id *org_id)
{
    const struct turn *turn;
    long count = 0;

    LIST_FOREACH (turn, &turns, link)
        count +=
            turn->lapses_at > now_ms() && (!org_id || text_equal(turn->org_id.text, org_id->text));
    return count;
}

bool turns_are_all_taken(void)
{
    return count_turns(NULL) >= TURNS_PER_CPU * sysconf(_SC_NPROCESSORS_ONLN);
}

int turn_take(struct turn *turn, const char *org_id, struct error *err)
{
    turn->org_id = id_copy(org_id);
    while (turns_are_all_taken() && (!org_id || count_turns(&turn->org_id) > 0))
        if (condition_wait(&one_ended, deadline_in(LOOK_AGAIN_AFTER)) == -ECANCELED)
            return fail(err, ECANCELED, "the VM is no longer wanted");
    turn->lapses_at = deadline_in(TURN_LENGTH);
    LIST_INSERT_HEAD(&turns, turn, link);
    return 0;
}

void turn_end(struct turn *turn)
{
    if (!turn->lapses_at)
        return;
    LIST_REMOVE(turn, link);
    condition_broadcast(&one_ended);
}
