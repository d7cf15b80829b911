#include "lib/async/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "lib/async/fiber.h"

#define MAX_WORKERS 256

struct work {
    worker_job *job;
    void *argument;
    struct error *err;
    int result;
    int finished; /* an eventfd */
};

static size_t busy_count;
static struct condition one_finished;

static void *work_main(void *argument)
{
    struct work *work = argument;

    work->result = work->job(work->argument, work->err);
    eventfd_write(work->finished, 1);
    return NULL;
}

int worker_run(worker_job *job, void *argument, struct error *err)
{
    AUTO_SHIELD bool shield = fiber_shield();
    pthread_t thread;

    if (!fiber_self())
        return job(argument, err);
    while (busy_count >= MAX_WORKERS)
        condition_wait(&one_finished, NO_DEADLINE);

    AUTO_CLOSE int finished = eventfd(0, EFD_CLOEXEC);
    struct work work = {.job = job, .argument = argument, .err = err, .finished = finished};
    if (finished < 0 || (errno = pthread_create(&thread, NULL, work_main, &work)) != 0)
        return fail_errno(err, "start a worker");

    busy_count++;
    while (fiber_wait_fd(finished, POLLIN, NO_DEADLINE) < 0)
        continue;
    pthread_join(thread, NULL);
    busy_count--;
    condition_broadcast(&one_finished);
    return work.result;
}
