/*
 * A program is one thread with one libevent loop. A fiber is a function on that loop with a stack
 * of its own, so that a request reads from top to bottom. It runs until it waits, and only then
 * can another run: there are no locks, but whatever a fiber does not own may be gone after a wait.
 * Hold ids across one, not pointers.
 *
 * Every wait returns 0, -ETIMEDOUT or -ECANCELED. Outside a fiber (in a worker, or a program with
 * no loop) fiber_wait_fd and fiber_sleep simply block.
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

/* Something to wait for, in a loop that tests it. All zeros is ready for use. */
struct condition {
    struct waiter *waiters;
};

struct event_base *loop_base(void);
/* Runs fibers until loop_stop. */
void loop_run(void);
void loop_stop(void);

/* Runs from the loop's next turn, and is forgotten when it returns. */
void fiber_spawn(void (*run)(void *), void *argument);
/* The same with an owner, who must end with fiber_join or fiber_stop. */
struct fiber *fiber_start(void (*run)(void *), void *argument) MUST_CHECK;
/* Waits until the fiber has returned, and leaves it to its owner. */
int fiber_await(struct fiber *fiber, int64_t deadline);
/* Waits, whatever befalls the caller, until the fiber has returned; frees it. NULL is fine. */
void fiber_join(struct fiber *fiber);
/* Makes the fiber's present and future waits fail with -ECANCELED. */
void fiber_cancel(struct fiber *fiber);
/* Cancels, then joins. */
void fiber_stop(struct fiber *fiber);
/* NULL outside a fiber. */
struct fiber *fiber_self(void);

/* Holds cancellation off to the end of the scope: `AUTO_SHIELD bool shield = fiber_shield();` */
bool fiber_shield(void);
void fiber_unshield(const bool *was_shielded);

/*
 * Cancels the calling fiber if the socket's peer closes or resets it while the watch, an
 * AUTO_WATCH, lasts. With no descriptor to spare there is no watch, and the fiber finds out when it
 * writes.
 */
struct event *fiber_cancel_on_hangup(int socket);

/* `events` is POLLIN, POLLOUT or both. */
int fiber_wait_fd(int fd, short events, int64_t deadline) MUST_CHECK;
/* Returns 0 or -ECANCELED. Sleeping for 0 lets other fibers and new input have a turn. */
int fiber_sleep(int64_t milliseconds);

int condition_wait(struct condition *condition, int64_t deadline);
void condition_broadcast(struct condition *condition);

void release_fiber(struct fiber **fiber);
void release_watch(struct event **watch);
