#include "lib/async/thread_group.h"

static void *work(void *argument)
{
    struct hand *hand = argument;

    hand->result = hand->job(hand->argument, &hand->err);
    free(hand->argument);
    return NULL;
}

static int await_oldest(struct crew *crew, struct error *err)
{
    const struct hand *hand = &crew->hands[crew->ended++ % CREW_SIZE];

    pthread_join(hand->thread, NULL);
    return hand->result < 0 ? fail(err, hand->err.code, "%s", hand->err.message) : 0;
}

int crew_start(struct crew *crew, worker_job *job, void *argument, struct error *err)
{
    struct hand *hand = &crew->hands[crew->started % CREW_SIZE];
    AUTO_FREE void *unstarted = argument;

    if (crew->started - crew->ended == CREW_SIZE)
        TRY(await_oldest(crew, err));
    *hand = (struct hand){.job = job, .argument = argument};
    if ((errno = pthread_create(&hand->thread, NULL, work, hand)) != 0)
        return fail_errno(err, "start a worker");
    TAKE(unstarted);
    crew->started++;
    return 0;
}

int crew_await(struct crew *crew, struct error *err)
{
    while (crew->ended < crew->started)
        TRY(await_oldest(crew, err));
    return 0;
}

void crew_done(struct crew *crew)
{
    struct error err;

    while (crew_await(crew, &err) < 0)
        continue;
}
