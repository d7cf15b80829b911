#include "services/node/vm/agent.h"

#include <string.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/digest.h"
#include "lib/list.h"
#include "lib/log.h"
#include "lib/net/certificate.h"
#include "lib/text.h"
#include "schemas/codec/frame.h"
#include "schemas/guest.h"
#include "services/node/vm/vmm.h"

#define REFRESH_TIMEOUT SECONDS(60)
#define CLOCK_TIMEOUT SECONDS(10)
#define FREEZE_TIMEOUT SECONDS(10)
#define PRIME_TIMEOUT MINUTES(2)
/* This is shorter than TCP's own timeout for retransmitting a lost SYN. */
#define CONNECT_ATTEMPT_TIMEOUT 250
#define RETRY_MS 10
#define VM_END_POLL_MS 500
#define START_SCRIPT_TIMEOUT MINUTES(10)
#define START_SCRIPT "/etc/berth/start"
#define PRIME_SCRIPT "/etc/berth/prime"
#define FILE_HEAD_LENGTH 256
#define MAX_OUTPUT_IN_ERROR 600

int agent_connect(struct vm *vm, int64_t deadline, struct stream **stream, struct error *err)
{
    AUTO_FDS struct passed_fds received = {0};
    struct address address;

    if (vm->agent && !socket_is_idle(vm->agent->fd))
        release_stream(&vm->agent);
    if (vm->agent) {
        *stream = TAKE(vm->agent);
    } else {
        TRY(address_parse(&address, GUEST_ADDRESS, AGENT_PORT, err));
        TRY(keeper_request((struct keeper_call){KEEPER_NODE_SOCKET,
                                                MESSAGE(keeper_socket, vm->id.text),
                                                .fds = &received},
                           err));
        /* A socket that lingered after its close would keep the namespace alive. */
        setsockopt(received.fds[0], SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
        if (socket_connect(received.fds[0], &address, deadline, err) < 0)
            return fail_context(err, "the guest's agent does not answer");
        *stream = stream_new(take_fd(&received.fds[0]));
    }
    (*stream)->deadline = deadline;
    return 0;
}

static void keep_idle(struct vm *vm, struct stream **stream)
{
    stream_free(vm->agent);
    vm->agent = TAKE(*stream);
}

/*
 * Receives a frame. Polls for the VMM's end, because that does not close the guest's connections.
 */
static int receive(struct vm *vm, struct stream *stream, int64_t deadline, void *frame,
                   struct error *err)
{
    while (!vm->end && now_ms() < deadline) {
        stream->deadline = MIN(deadline, deadline_in(VM_END_POLL_MS));

        int result = frame_receive(stream, frame, err);
        if (result != -ETIMEDOUT)
            return result;
    }
    return fail(err, ETIMEDOUT, "no complete answer arrived");
}

static int send_request(struct vm *vm, struct message request, int64_t deadline,
                        struct agent_call *call, struct error *err)
{
    *call = (struct agent_call){.name = request.type->name, .deadline = deadline};
    TRY(agent_connect(vm, deadline, &call->stream, err));
    if (frame_send(call->stream, request, err) < 0)
        return fail_context(err, "the guest's agent, asked for %s", call->name);
    return 0;
}

/* Reads frames until one of the type `last`, or a failure. */
static int await_reply(struct vm *vm, struct agent_call *call, const struct record_type *last,
                       struct error *err)
{
    AUTO_STREAM struct stream *stream = TAKE(call->stream);
    AUTO_RECORD void *frame = NULL;
    int result = 0;

    while (result == 0 && record_type_of(frame) != last && !RECORD_AS(failure, frame))
        result = receive(vm, stream, call->deadline, &frame, err);
    if (result == 0) {
        keep_idle(vm, &stream);
        result = frame_check(frame, last, err);
    }
    if (result < 0)
        return fail_context(err, "the guest's agent, asked for %s", call->name);
    return 0;
}

void agent_call_done(struct agent_call *call)
{
    release_stream(&call->stream);
}

static int call_agent(struct vm *vm, struct message request, const struct record_type *last,
                      int64_t deadline, struct error *err)
{
    AUTO_AGENT_CALL struct agent_call call = {0};

    TRY(send_request(vm, request, deadline, &call, err));
    return await_reply(vm, &call, last, err);
}

static int await_connection(struct vm *vm, int64_t deadline, struct error *err)
{
    AUTO_STREAM struct stream *stream = NULL;

    while (agent_connect(vm, MIN(deadline, deadline_in(CONNECT_ATTEMPT_TIMEOUT)), &stream, err) <
           0) {
        if (!vm->end && now_ms() >= deadline)
            return fail_context(err, "timed out waiting for the guest to start");
        if (vm->end || fiber_sleep(RETRY_MS) < 0)
            return failed(err);
    }
    keep_idle(vm, &stream);
    return 0;
}

int agent_await_boot(struct vm *vm, int64_t deadline, struct error *err)
{
    TRY(await_connection(vm, deadline, err));
    return call_agent(vm, MESSAGE(hello), TYPE(greeting), deadline, err);
}

int agent_await_restore(struct vm *vm, int64_t deadline, struct error *err)
{
    uint8_t entropy[32];

    TRY(await_connection(vm, deadline, err));
    random_bytes(entropy, sizeof(entropy));
    vm->awaits_identity = true;
    /* A base snapshot is captured with no connection open, so there is none to close. */
    return call_agent(vm,
                      MESSAGE(refresh, .time_us = wall_us(), .entropy = {entropy, sizeof(entropy)},
                              .drop_connections = !text_after(vm->snapshot_id.text, BASE_PREFIX),
                              .keep_frozen = true),
                      TYPE(done), deadline, err);
}

int agent_refresh(struct vm *vm, const char *sandbox_id, struct agent_call *call, struct error *err)
{
    struct digest machine_id = digest_of_text(sandbox_id);
    struct id hostname = id_copy(sandbox_id);
    uint8_t entropy[32];

    machine_id.text[MACHINE_ID_LENGTH] = '\0';
    for (char *underscore; (underscore = strchr(hostname.text, '_'));)
        *underscore = '-';
    random_bytes(entropy, sizeof(entropy));
    vm->awaits_identity = false;
    /* A restored guest has already been reseeded by agent_await_restore. */
    return send_request(vm,
                        MESSAGE(refresh, .time_us = wall_us(),
                                .entropy = {entropy, vm->restored ? 0 : sizeof(entropy)},
                                .hostname = hostname.text, .machine_id = machine_id.text),
                        deadline_in(REFRESH_TIMEOUT), call, err);
}

int agent_await_refresh(struct vm *vm, struct agent_call *call, struct error *err)
{
    return await_reply(vm, call, TYPE(done), err);
}

void agent_freeze(struct vm *vm)
{
    struct error err;

    if (!vm->paused &&
        call_agent(vm, MESSAGE(freeze), TYPE(done), deadline_in(FREEZE_TIMEOUT), &err) < 0 &&
        err.code != ENOSYS)
        log_warning("%s: %s", vm->id.text, err.message);
}

void agent_thaw(struct vm *vm)
{
    struct error err;

    if (call_agent(vm, MESSAGE(refresh, .time_us = wall_us(), .keep_frozen = vm->awaits_identity),
                   TYPE(done), deadline_in(CLOCK_TIMEOUT), &err) < 0)
        log_warning("%s: %s", vm->id.text, err.message);
}

int vm_resume_and_thaw(struct vm *vm, struct error *err)
{
    TRY(vm_resume(vm, err));
    agent_thaw(vm);
    return 0;
}

/* Runs a script as root, unless the guest does not have it. */
static int run_script(struct vm *vm, const char *script, struct error *err)
{
    struct id id = id_new("start_");
    int64_t deadline = deadline_in(START_SCRIPT_TIMEOUT);
    AUTO_STREAM struct stream *stream = NULL;
    AUTO_BUFFER struct buffer output_tail = {0};
    AUTO_RECORD void *frame = NULL;

    TRY(agent_connect(vm, deadline, &stream, err));
    TRY(frame_send(stream,
                   MESSAGE(process_start, id.text, TEXTS(script), .user = "0", .unrecorded = true),
                   err));
    do {
        if (receive(vm, stream, deadline, &frame, err) < 0)
            return fail_context(err, "%s", script);

        const struct process_output *output = RECORD_AS(process_output, frame);
        if (output)
            buffer_append(&output_tail, output->data.data, output->data.length);
        buffer_consume(&output_tail,
                       output_tail.length - MIN(output_tail.length, MAX_OUTPUT_IN_ERROR));
    } while (!RECORD_AS(process_exited, frame) && !RECORD_AS(failure, frame));
    keep_idle(vm, &stream);
    if (frame_check(frame, TYPE(process_exited), err) < 0)
        return err->code == ENOENT ? 0 : failed(err);

    int64_t status = ((const struct process_exited *)frame)->exit_code;
    AUTO_FREE char *printable_tail = text_printable(output_tail.data ?: "");
    return status ? fail(err, EIO, "%s exited with %ld: %s", script, status, printable_tail) : 0;
}

int agent_await_services(struct vm *vm, struct error *err)
{
    return run_script(vm, BOOT_WAIT_SCRIPT, err);
}

bool agent_has_start_script(struct vm *vm)
{
    AUTO_BUFFER struct buffer head = {0};
    struct error err;

    return agent_read_file_head(vm, START_SCRIPT, deadline_in(REFRESH_TIMEOUT), &head, &err) == 0 ||
           err.code != ENOENT;
}

int agent_run_start_script(struct vm *vm, struct error *err)
{
    return run_script(vm, START_SCRIPT, err);
}

int agent_prime(struct vm *vm, struct error *err)
{
    int64_t deadline = deadline_in(PRIME_TIMEOUT);
    AUTO_AGENT_CALL struct agent_call refresh = {0};

    TRY(agent_refresh(vm, id_new("new_").text, &refresh, err));
    TRY(agent_await_refresh(vm, &refresh, err));
    for (const char *const *program = TEXTS(PRIME_SCRIPT, "true", "true"); *program; program++) {
        struct id id = id_new("prime_");
        struct process_start start = {
            .process_id = id.text, .argv = TEXTS(*program), .unrecorded = true, .awaited = true};

        /* An image may lack either program. */
        if (call_agent(vm, MESSAGE_OF(process_start, &start), TYPE(process_exited), deadline, err) <
                0 &&
            err->code != ENOENT)
            return failed(err);
    }
    return 0;
}

static int ask_protocol(struct vm *vm, int64_t deadline, int64_t *protocol, struct error *err)
{
    AUTO_AGENT_CALL struct agent_call call = {0};
    AUTO_RECORD const struct greeting *greeting = NULL;

    TRY(send_request(vm, MESSAGE(hello), deadline, &call, err));
    TRY(receive(vm, call.stream, deadline, &greeting, err));
    TRY(frame_check(greeting, TYPE(greeting), err));
    keep_idle(vm, &call.stream);
    *protocol = greeting->protocol;
    return 0;
}

int agent_install_ca(struct vm *vm, const struct network_state *network, struct error *err)
{
    int64_t deadline = deadline_in(REFRESH_TIMEOUT), protocol = GUEST_PROTOCOL;
    AUTO_CERTIFICATE_ID struct certificate_id id = {0};

    if (!network->authority)
        return 0;
    if (network->browsers_only)
        TRY(ask_protocol(vm, deadline, &protocol, err));
    /* An older agent would do nothing for browsers, and would set variables that are not needed. */
    if (protocol < PROTOCOL_WITH_BROWSER_TRUST)
        return 0;
    TRY(certificate_identify(network->authority, &id, err));
    return call_agent(vm,
                      MESSAGE(trust, network->authority, buffer_bytes(&id.subject),
                              buffer_bytes(&id.serial), id.subject_hash, network->browsers_only),
                      TYPE(done), deadline, err);
}

int agent_flush(struct vm *vm, int64_t deadline, struct error *err)
{
    return call_agent(vm, MESSAGE(flush), TYPE(done), deadline, err);
}

int agent_read_file_head(struct vm *vm, const char *path, int64_t deadline, struct buffer *content,
                         struct error *err)
{
    AUTO_STREAM struct stream *stream = NULL;
    AUTO_RECORD const struct chunk *chunk = NULL;
    AUTO_RECORD const struct done *done = NULL;

    TRY(agent_connect(vm, deadline, &stream, err));
    TRY(frame_call(
        stream, MESSAGE(file_read, &(struct place){path, "0"}, .length = FILE_HEAD_LENGTH), err));
    TRY(frame_expect(stream, TYPE(chunk), &chunk, err));
    TRY(frame_expect(stream, TYPE(done), &done, err));
    buffer_append(content, chunk->data.data, chunk->data.length);
    keep_idle(vm, &stream);
    return 0;
}
