#include "lib/async/thread_group.h"

static void *work(void *argument)
{
    struct hand *hand = argument;

    hand->result = hand->job(hand->argument, &hand->err);
    free(hand->argument);
    return NULL;
}

static int await_oldest(struct thread_group *threads, struct error *err)
{
    const struct hand *hand = &threads->hands[threads->ended++ % THREAD_GROUP_SIZE];

    pthread_join(hand->thread, NULL);
    return hand->result < 0 ? fail(err, hand->err.code, "%s", hand->err.message) : 0;
}

int thread_group_start(struct thread_group *threads, worker_job *job, void *argument,
                       struct error *err)
{
    struct hand *hand = &threads->hands[threads->started % THREAD_GROUP_SIZE];
    AUTO_FREE void *unstarted = argument;

    if (threads->started - threads->ended == THREAD_GROUP_SIZE)
        TRY(await_oldest(threads, err));
    *hand = (struct hand){.job = job, .argument = argument};
    if ((errno = pthread_create(&hand->thread, NULL, work, hand)) != 0)
        return fail_errno(err, "start a worker");
    TAKE(unstarted);
    threads->started++;
    return 0;
}

int thread_group_wait(struct thread_group *threads, struct error *err)
{
    while (threads->ended < threads->started)
        TRY(await_oldest(threads, err));
    return 0;
}

void thread_group_done(struct thread_group *threads)
{
    struct error err;

    while (thread_group_wait(threads, &err) < 0)
        continue;
}
