#include "services/node/drivers/control_socket.h"

#include "services/node/host/lease.h"

#define RETRY_MS 1

static int connect_to_vmm(struct vm *vm, int64_t deadline, struct error *err)
{
    AUTO_FREE char *path = vm_shared_path(vm, VM_CONTROL);
    int fd;

    while (socket_dial_unix(path, SOCK_STREAM, &fd, err) < 0)
        if (vm->end || now_ms() > deadline || fiber_sleep(RETRY_MS) < 0)
            return failed(err);
    vm->control = stream_new(fd);
    return 0;
}

static int run_exchange(struct vm *vm, struct control_exchange exchange, struct error *err)
{
    int64_t deadline = deadline_in(exchange.timeout);
    bool is_new = !vm->control;

    if (is_new)
        TRY(connect_to_vmm(vm, deadline, err));
    vm->control->deadline = deadline;
    if (is_new && exchange.handshake)
        TRY(exchange.handshake(vm->control, err));
    return exchange.run(vm->control, exchange.argument, err);
}

int control_exchange(struct vm *vm, struct control_exchange exchange, struct error *err)
{
    /* Without a lease the keeper stops the VMM, which would then seem to hang. */
    TRY(lease_await(err));
    /* The wait has a timeout, or exchanges queued on a hung VMM would block the watchdog's ping. */
    while (vm->control_in_use) {
        int waited =
            condition_wait(&vm->control_released,
                           vm->control_is_slow ? NO_DEADLINE : deadline_in(exchange.timeout));

        if (waited < 0)
            return fail_result(err, waited, "wait for an earlier request");
    }

    vm->control_in_use = true;
    vm->control_is_slow = exchange.timeout > CONTROL_TIMEOUT;
    int result = run_exchange(vm, exchange, err);
    /* Disconnect after a failure, so that a late response is not mistaken for the next one. */
    if (result < 0)
        release_stream(&vm->control);
    vm->control_in_use = false;
    condition_broadcast(&vm->control_released);
    return result;
}
