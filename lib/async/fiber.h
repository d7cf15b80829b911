/*
 * Fibers. A program has one thread with one libevent loop. A fiber is a function that runs on that
 * loop with its own stack, so that code which waits still reads from top to bottom. A fiber runs
 * until it waits, and only then can another run. No locks are needed, but anything that a fiber
 * does not own may be freed while it waits, so keep ids rather than pointers across a wait.
 *
 * Every wait returns 0, -ETIMEDOUT or -ECANCELED. Outside a fiber (on a worker thread, or in a
 * program with no loop), fiber_wait_fd and fiber_sleep simply block.
 */
#pragma once

#include <poll.h>
#include <stdbool.h>

#include "lib/cleanup.h"
#include "lib/clock.h"

#define AUTO_STOP AUTO(release_fiber)
#define AUTO_SHIELD AUTO(fiber_unshield)
#define AUTO_WATCH AUTO(release_watch)

struct event;
struct event_base;
struct fiber;
struct waiter;

/* A condition variable. Wait on it in a loop that tests the condition. A zeroed one is ready. */
struct condition {
    struct waiter *waiters;
};

/* Returns the program's event loop, creating it on first use. */
struct event_base *loop_base(void);
/* Runs fibers until loop_stop is called. */
void loop_run(void);
void loop_stop(void);

/* Starts a detached fiber, which first runs after the caller waits and is freed when it returns. */
void fiber_spawn(void (*run)(void *), void *argument);
/* Starts a fiber that the caller owns, and must release with fiber_join or fiber_stop. */
struct fiber *fiber_start(void (*run)(void *), void *argument) MUST_CHECK;
/* Waits until the fiber has returned, without freeing it. */
int fiber_await(struct fiber *fiber, int64_t deadline);
/*
 * Waits until the fiber has returned, even if the caller is canceled, and frees it. Accepts NULL.
 */
void fiber_join(struct fiber *fiber);
/* Makes the fiber's current and future waits fail with -ECANCELED. */
void fiber_cancel(struct fiber *fiber);
/* Cancels the fiber and then joins it. */
void fiber_stop(struct fiber *fiber);
/* Returns the running fiber, or NULL outside a fiber. */
struct fiber *fiber_self(void);

/* Defers cancellation to the end of the scope: `AUTO_SHIELD bool shield = fiber_shield();` */
bool fiber_shield(void);
void fiber_unshield(const bool *was_shielded);

/*
 * Cancels the calling fiber if the peer closes or resets the socket, until the result is released
 * with AUTO_WATCH. If no descriptor is available, returns NULL, and the fiber finds out only when
 * it writes.
 */
struct event *fiber_cancel_on_hangup(int socket);

/* Waits until the descriptor is ready. `events` is POLLIN, POLLOUT or both. */
int fiber_wait_fd(int fd, short events, int64_t deadline) MUST_CHECK;
/* Returns 0 or -ECANCELED. Sleeping for 0 yields to other fibers and to new input. */
int fiber_sleep(int64_t milliseconds);

/* Waits for the next condition_broadcast. */
int condition_wait(struct condition *condition, int64_t deadline);
void condition_broadcast(struct condition *condition);

void release_fiber(struct fiber **fiber);
void release_watch(struct event **watch);
