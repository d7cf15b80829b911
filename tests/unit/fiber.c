#include "tests/unit/unit.h"

#include <sys/socket.h>

#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/net/socket.h"
#include "lib/net/stream.h"

static struct condition signal_given;
static int outcomes[2];

static void run_then_stop(void *body)
{
    (*(void (**)(void))body)();
    loop_stop();
}

static void in_a_fiber(void (*body)(void))
{
    fiber_spawn(run_then_stop, &body);
    loop_run();
}

static void wait_for_signal(void *outcome)
{
    *(int *)outcome = condition_wait(&signal_given, NO_DEADLINE);
}

static void cancel_one_and_wake_the_other(void)
{
    struct fiber *first = fiber_start(wait_for_signal, &outcomes[0]);
    struct fiber *second = fiber_start(wait_for_signal, &outcomes[1]);

    fiber_sleep(0);
    fiber_stop(first);
    condition_broadcast(&signal_given);
    fiber_join(second);
}

TEST(a_canceled_waiter_leaves_the_others_waiting)
{
    in_a_fiber(cancel_one_and_wake_the_other);
    assert_int_equal(outcomes[0], -ECANCELED);
    assert_int_equal(outcomes[1], 0);
    assert_null(signal_given.waiters);
}

static void wait_shielded_then_not(void *argument UNUSED)
{
    {
        AUTO_SHIELD bool shield = fiber_shield();
        outcomes[0] = condition_wait(&signal_given, deadline_in(1));
    }
    outcomes[1] = condition_wait(&signal_given, NO_DEADLINE);
}

static void cancel_a_shielded_fiber(void)
{
    fiber_stop(fiber_start(wait_shielded_then_not, NULL));
}

TEST(a_shield_defers_cancellation)
{
    in_a_fiber(cancel_a_shielded_fiber);
    assert_int_equal(outcomes[0], -ETIMEDOUT);
    assert_int_equal(outcomes[1], -ECANCELED);
}

static int read_blocking(void *fd, struct error *err)
{
    return read(*(int *)fd, &(char){0}, 1) == 1 ? fail(err, EDOM, "got it") : 0;
}

static void write_one_byte(void *fd)
{
    outcomes[1] = (int)write(*(int *)fd, "x", 1);
}

static void block_a_worker_on_a_fiber(void)
{
    struct error err;
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    fiber_spawn(write_one_byte, &ends[1]);
    outcomes[0] = worker_run(read_blocking, &ends[0], &err);
}

TEST(the_loop_runs_while_a_worker_blocks)
{
    in_a_fiber(block_a_worker_on_a_fiber);
    assert_int_equal(outcomes[0], -EDOM);
    assert_int_equal(outcomes[1], 1);
}

TEST(a_stream_bounds_a_line_and_reports_an_early_end)
{
    struct error err;
    int ends[2];

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    assert_int_equal(write(ends[1], "abcdef\n", 7), 7);
    close(ends[1]);

    AUTO_STREAM struct stream *stream = stream_new(ends[0]);
    size_t length = 0;
    assert_int_equal(stream_require_delimiter(stream, "\n", 6, &length, &err), -EMSGSIZE);
    assert_int_equal(stream_require_delimiter(stream, "\n", 7, &length, &err), 0);
    assert_int_equal(length, 7);
    assert_int_equal(stream_require(stream, 8, &err), -ECONNRESET);
}

static void wait_through_a_reset(void)
{
    struct address address;
    struct error err;

    assert_int_equal(address_parse(&address, "127.0.0.1", 0, &err), 0);

    AUTO_CLOSE int listener = -1;
    assert_int_equal(socket_listen(&address, &listener, &err), 0);
    assert_int_equal(address_parse(&address, "127.0.0.1", socket_port(listener), &err), 0);

    AUTO_CLOSE int connection = -1;
    int peer = -1;
    assert_int_equal(socket_dial(&address, NO_DEADLINE, &peer, &err), 0);
    assert_int_equal(socket_accept(listener, &connection), 0);

    AUTO_WATCH struct event *watch = fiber_cancel_on_hangup(connection);
    setsockopt(peer, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    close(peer);
    outcomes[0] = condition_wait(&signal_given, deadline_in(SECONDS(30)));
}

TEST(a_reset_counts_as_a_hangup)
{
    in_a_fiber(wait_through_a_reset);
    assert_int_equal(outcomes[0], -ECANCELED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_canceled_waiter_leaves_the_others_waiting),
        cmocka_unit_test(a_shield_defers_cancellation),
        cmocka_unit_test(a_reset_counts_as_a_hangup),
        cmocka_unit_test(the_loop_runs_while_a_worker_blocks),
        cmocka_unit_test(a_stream_bounds_a_line_and_reports_an_early_end),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
