#include "lib/async/thread_group.h"

static void *run_job(void *argument)
{
    struct thread_slot *slot = argument;

    slot->result = slot->job(slot->argument, &slot->err);
    free(slot->argument);
    return NULL;
}

static int join_oldest(struct thread_group *group, struct error *err)
{
    const struct thread_slot *slot = &group->slots[group->ended++ % THREAD_GROUP_SIZE];

    pthread_join(slot->thread, NULL);
    return slot->result < 0 ? fail(err, slot->err.code, "%s", slot->err.message) : 0;
}

int thread_group_start(struct thread_group *group, worker_job *job, void *argument,
                       struct error *err)
{
    struct thread_slot *slot = &group->slots[group->started % THREAD_GROUP_SIZE];
    AUTO_FREE void *unstarted = argument;

    if (group->started - group->ended == THREAD_GROUP_SIZE)
        TRY(join_oldest(group, err));
    *slot = (struct thread_slot){.job = job, .argument = argument};
    if ((errno = pthread_create(&slot->thread, NULL, run_job, slot)) != 0)
        return fail_errno(err, "start a worker");
    TAKE(unstarted);
    group->started++;
    return 0;
}

int thread_group_wait(struct thread_group *group, struct error *err)
{
    while (group->ended < group->started)
        TRY(join_oldest(group, err));
    return 0;
}

void thread_group_done(struct thread_group *group)
{
    struct error err;

    while (thread_group_wait(group, &err) < 0)
        continue;
}
