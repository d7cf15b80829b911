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
    struct event turn; /* fires when it should run again: at its deadline, or when woken */
    int outcome;       /* of the wait in progress */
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

        /* A fiber may compute for a while before it sets a deadline. */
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

static void wake(struct fiber *fiber, int outcome)
{
    if (fiber->outcome != 0)
        fiber->outcome = outcome;
    event_active(&fiber->turn, EV_TIMEOUT, 0);
}

static void fiber_main(void)
{
    current->run(current->argument);
    current->finished = true;
}

static void take_turn(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct fiber *fiber = argument;

    event_del(&fiber->turn);
    /* Only now, so that fibers which never wait use the same one in turn. */
    fiber->stack = fiber->stack ?: stack_new(fiber_main);
    current = fiber;
    stack_enter(fiber->stack);
    current = NULL;
    if (!fiber->finished)
        return;
    event_del(&fiber->turn);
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
    evtimer_assign(&fiber->turn, loop_base(), take_turn, fiber);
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

/* By an epoll of its own, since libevent's EV_CLOSED never fires for a reset, and spins on it. */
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

static int park(int64_t deadline)
{
    struct fiber *fiber = current;

    assert(fiber);
    if (fiber->canceled && !fiber->shielded)
        return -ECANCELED;
    if (deadline != NO_DEADLINE) {
        int64_t left = MAX(deadline - now_ms(), 0);

        event_add(&fiber->turn, &(struct timeval){left / 1000, left % 1000 * 1000});
    }
    fiber->outcome = -ETIMEDOUT;
    stack_leave(fiber->stack);
    return fiber->outcome;
}

static int block(int fd, short events, int64_t deadline)
{
    int ready;

    do {
        int64_t left = deadline == NO_DEADLINE ? -1 : MIN(MAX(deadline - now_ms(), 0), INT_MAX);

        ready = poll(&(struct pollfd){.fd = fd, .events = events}, 1, (int)left);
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
        return block(fd, events, deadline);
    event_assign(&readiness, base, fd, what, on_ready, current);
    event_add(&readiness, NULL);

    int outcome = park(deadline);
    event_del(&readiness);
    return outcome;
}

int fiber_sleep(int64_t milliseconds)
{
    int64_t deadline = deadline_in(milliseconds);

    return (current ? park(deadline) : block(-1, 0, deadline)) == -ECANCELED ? -ECANCELED : 0;
}

int condition_wait(struct condition *condition, int64_t deadline)
{
    struct waiter waiter = {.fiber = current};
    struct waiter **link = &condition->waiters;

    while (*link)
        link = &(*link)->next;
    *link = &waiter;

    int outcome = park(deadline);
    /* A broadcast unlinks its waiters, so that the condition may be freed straight after one. */
    if (!waiter.woken) {
        for (link = &condition->waiters; *link != &waiter;)
            link = &(*link)->next;
        *link = waiter.next;
    }
    return outcome;
}

void condition_broadcast(struct condition *condition)
{
    for (struct waiter *waiter = TAKE(condition->waiters); waiter; waiter = waiter->next) {
        waiter->woken = true;
        wake(waiter->fiber, 0);
    }
}
