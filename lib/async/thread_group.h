/* Jobs that run side by side, for a worker that has more to do than one thread can. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "lib/async/worker.h"

#define AUTO_CREW AUTO(crew_done)
#define CREW_SIZE 8

/* All zeros is idle. */
struct crew {
    struct hand {
        pthread_t thread;
        worker_job *job;
        void *argument;
        int result;
        struct error err;
    } hands[CREW_SIZE];
    size_t started, ended;
};

/*
 * Starts a job, after waiting for the oldest if all hands are busy. Frees `argument` when the job
 * has ended, or at once if an earlier one turns out to have failed.
 */
int crew_start(struct crew *crew, worker_job *job, void *argument, struct error *err) MUST_CHECK;
/* Waits for the jobs, up to the first that has failed. */
int crew_await(struct crew *crew, struct error *err) MUST_CHECK;
/* Waits for all of them. */
void crew_done(struct crew *crew);
