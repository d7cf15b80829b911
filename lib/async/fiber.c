#include "lib/async/fiber.h"

#include <assert.h>
#include <event2/event.h>
#include <event2/event_struct.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "lib/alloc.h"
#include "lib/async/fiber_stack.h"

struct fiber {
    void (*run)(void *);
    void *argument;
    struct stack *stack;
    struct event resume_event; /* fires at the fiber's deadline, or when it is woken */
    int wait_result;           /* of the wait in progress */
    bool owned, finished, canceled, shielded;
    struct condition ended;
};

struct waiter {
    struct fiber *fiber;
    struct waiter *next;
    bool woken;
};

static struct event_base *base;
static _Thread_local struct fiber *current;

struct event_base *loop_base(void)
{
    if (!base) {
        struct event_config *config = check_allocation(event_config_new());

        /*
         * Do not cache the time, because a fiber may compute for a while before it sets a deadline.
         */
        event_config_set_flag(config, EVENT_BASE_FLAG_NO_CACHE_TIME |
                                          EVENT_BASE_FLAG_PRECISE_TIMER |
                                          EVENT_BASE_FLAG_IGNORE_ENV);
        base = check_allocation(event_base_new_with_config(config));
        event_config_free(config);
    }
    return base;
}

void loop_run(void)
{
    event_base_loop(loop_base(), EVLOOP_NO_EXIT_ON_EMPTY);
}

void loop_stop(void)
{
    event_base_loopbreak(loop_base());
}

static void wake(struct fiber *fiber, int wait_result)
{
    if (fiber->wait_result != 0)
        fiber->wait_result = wait_result;
    event_active(&fiber->resume_event, EV_TIMEOUT, 0);
}

static void fiber_main(void)
{
    current->run(current->argument);
    current->finished = true;
}

static void resume(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct fiber *fiber = argument;

    event_del(&fiber->resume_event);
    /* The stack is allocated late, so that fibers that never wait all reuse the same one. */
    fiber->stack = fiber->stack ?: stack_new(fiber_main);
    current = fiber;
    stack_enter(fiber->stack);
    current = NULL;
    if (!fiber->finished)
        return;
    event_del(&fiber->resume_event);
    stack_free(TAKE(fiber->stack));
    if (fiber->owned)
        condition_broadcast(&fiber->ended);
    else
        free(fiber);
}

struct fiber *fiber_start(void (*run)(void *), void *argument)
{
    struct fiber *fiber = NEW(struct fiber);

    *fiber = (struct fiber){.run = run, .argument = argument, .owned = true};
    evtimer_assign(&fiber->resume_event, loop_base(), resume, fiber);
    wake(fiber, 0);
    return fiber;
}

void fiber_spawn(void (*run)(void *), void *argument)
{
    fiber_start(run, argument)->owned = false;
}

int fiber_await(struct fiber *fiber, int64_t deadline)
{
    return fiber->finished ? 0 : condition_wait(&fiber->ended, deadline);
}

void fiber_join(struct fiber *fiber)
{
    AUTO_SHIELD bool shield = fiber_shield();

    while (fiber && fiber_await(fiber, NO_DEADLINE) < 0)
        continue;
    free(fiber);
}

void fiber_cancel(struct fiber *fiber)
{
    if (!fiber || fiber->finished || fiber->canceled)
        return;
    fiber->canceled = true;
    if (fiber != current && !fiber->shielded)
        wake(fiber, -ECANCELED);
}

void fiber_stop(struct fiber *fiber)
{
    fiber_cancel(fiber);
    fiber_join(fiber);
}

void release_fiber(struct fiber **fiber)
{
    fiber_stop(*fiber);
}

struct fiber *fiber_self(void)
{
    return current;
}

bool fiber_shield(void)
{
    bool was_shielded = current && current->shielded;

    if (current)
        current->shielded = true;
    return was_shielded;
}

void fiber_unshield(const bool *was_shielded)
{
    if (current)
        current->shielded = *was_shielded;
}

static void on_hangup(evutil_socket_t fd UNUSED, short what UNUSED, void *fiber)
{
    fiber_cancel(fiber);
}

/* Uses its own epoll, because libevent's EV_CLOSED busy-loops on a reset instead of firing. */
struct event *fiber_cancel_on_hangup(int socket)
{
    AUTO_CLOSE int poller = epoll_create1(EPOLL_CLOEXEC);

    if (poller < 0 ||
        epoll_ctl(poller, EPOLL_CTL_ADD, socket, &(struct epoll_event){.events = EPOLLRDHUP}) < 0)
        return NULL;

    struct event *watch =
        check_allocation(event_new(base, take_fd(&poller), EV_READ, on_hangup, current));
    event_add(watch, NULL);
    return watch;
}

void release_watch(struct event **watch)
{
    if (!*watch)
        return;

    AUTO_CLOSE int poller = event_get_callback(*watch) == on_hangup ? event_get_fd(*watch) : -1;
    event_free(TAKE(*watch));
}

static int suspend(int64_t deadline)
{
    struct fiber *fiber = current;

    assert(fiber);
    if (fiber->canceled && !fiber->shielded)
        return -ECANCELED;
    if (deadline != NO_DEADLINE) {
        int64_t remaining_ms = MAX(deadline - now_ms(), 0);

        event_add(&fiber->resume_event,
                  &(struct timeval){remaining_ms / 1000, remaining_ms % 1000 * 1000});
    }
    fiber->wait_result = -ETIMEDOUT;
    stack_leave(fiber->stack);
    return fiber->wait_result;
}

static int wait_blocking(int fd, short events, int64_t deadline)
{
    int ready;

    do {
        int64_t remaining_ms =
            deadline == NO_DEADLINE ? -1 : MIN(MAX(deadline - now_ms(), 0), INT_MAX);

        ready = poll(&(struct pollfd){.fd = fd, .events = events}, 1, (int)remaining_ms);
    } while (ready < 0 && errno == EINTR);
    return ready == 0 ? -ETIMEDOUT : 0;
}

static void on_ready(evutil_socket_t fd UNUSED, short what UNUSED, void *fiber)
{
    wake(fiber, 0);
}

int fiber_wait_fd(int fd, short events, int64_t deadline)
{
    short what = (short)((events & POLLIN ? EV_READ : 0) | (events & POLLOUT ? EV_WRITE : 0));
    struct event readiness;

    if (!current)
        return wait_blocking(fd, events, deadline);
    event_assign(&readiness, base, fd, what, on_ready, current);
    event_add(&readiness, NULL);

    int wait_result = suspend(deadline);
    event_del(&readiness);
    return wait_result;
}

int fiber_sleep(int64_t milliseconds)
{
    int64_t deadline = deadline_in(milliseconds);

    return (current ? suspend(deadline) : wait_blocking(-1, 0, deadline)) == -ECANCELED ? -ECANCELED
                                                                                        : 0;
}

int condition_wait(struct condition *condition, int64_t deadline)
{
    struct waiter waiter = {.fiber = current};
    struct waiter **link = &condition->waiters;

    while (*link)
        link = &(*link)->next;
    *link = &waiter;

    int wait_result = suspend(deadline);
    /*
     * A broadcast unlinks its waiters, so the condition may already have been freed if we were
     * woken.
     */
    if (!waiter.woken) {
        for (link = &condition->waiters; *link != &waiter;)
            link = &(*link)->next;
        *link = waiter.next;
    }
    return wait_result;
}

void condition_broadcast(struct condition *condition)
{
    for (struct waiter *waiter = TAKE(condition->waiters); waiter; waiter = waiter->next) {
        waiter->woken = true;
        wake(waiter->fiber, 0);
    }
}
