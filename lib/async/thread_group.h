/* Jobs that run side by side, for a worker that has more to do than one thread can. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "lib/async/worker.h"

#define AUTO_THREAD_GROUP AUTO(thread_group_done)
#define THREAD_GROUP_SIZE 8

/* All zeros is idle. */
struct thread_group {
    struct hand {
        pthread_t thread;
        worker_job *job;
        void *argument;
        int result;
        struct error err;
    } hands[THREAD_GROUP_SIZE];
    size_t started, ended;
};

/*
 * Starts a job, after waiting for the oldest if all hands are busy. Frees `argument` when the job
 * has ended, or at once if an earlier one turns out to have failed.
 */
int thread_group_start(struct thread_group *threads, worker_job *job, void *argument,
                       struct error *err) MUST_CHECK;
/* Waits for the jobs, up to the first that has failed. */
int thread_group_wait(struct thread_group *threads, struct error *err) MUST_CHECK;
/* Waits for all of them. */
void thread_group_done(struct thread_group *threads);
