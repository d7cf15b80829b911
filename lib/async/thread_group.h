/* Runs jobs in parallel on a few threads, for blocking code that needs more than one. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "lib/async/worker.h"

#define AUTO_THREAD_GROUP AUTO(thread_group_done)
#define THREAD_GROUP_SIZE 8

/* A zeroed group is ready for use. */
struct thread_group {
    struct thread_slot {
        pthread_t thread;
        worker_job *job;
        void *argument;
        int result;
        struct error err;
    } slots[THREAD_GROUP_SIZE];
    size_t started, ended;
};

/*
 * Starts a job. If all threads are busy, first waits for the oldest job, and fails if that one
 * failed. Always frees `argument`, either when the job ends or on failure.
 */
int thread_group_start(struct thread_group *group, worker_job *job, void *argument,
                       struct error *err) MUST_CHECK;
/* Waits for the jobs in order, and returns the error of the first one that failed. */
int thread_group_wait(struct thread_group *group, struct error *err) MUST_CHECK;
/* Waits for all remaining jobs, ignoring their errors. */
void thread_group_done(struct thread_group *group);
