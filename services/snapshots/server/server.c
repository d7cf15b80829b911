#include "services/snapshots/server/server.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>

#include "bus/listen.h"
#include "common/security/data_path.h"
#include "common/security/ticket.h"
#include "common/storage/store.h"
#include "lib/async/fiber.h"
#include "lib/net/socket.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"
#include "schemas/codec/frame.h"
#include "services/snapshots/reader/reader.h"
#include "services/snapshots/server/build_contexts.h"
#include "services/snapshots/store/download.h"

#define TICKET_TIMEOUT SECONDS(10)
#define MAX_READERS 64

static int listener = -1;
static char *address;
static size_t reader_count;

/* The open descriptor keeps the disk readable even if the snapshot is removed afterwards. */
static int open_disk(const char *snapshot_id, int *fd, struct error *err)
{
    AUTO_UNPIN struct cache_pin pin = {0};

    if (download_snapshot(&pin, snapshot_id, err) < 0)
        return fail_context(err, "the snapshot cannot be read");
    return store_open_file(snapshot_id, FILE_DISK, fd, err);
}

/* The reader gets an empty environment, because the service's own contains credentials. */
static int spawn_reader(int connection, int disk, int other_disk, pid_t *child, struct error *err)
{
    posix_spawn_file_actions_t actions;

    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, connection, READER_CONNECTION_FD);
    posix_spawn_file_actions_adddup2(&actions, disk, READER_DISK_FD);
    posix_spawn_file_actions_adddup2(&actions, other_disk, READER_OTHER_DISK_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, READER_FD_COUNT);
    errno = posix_spawn(child, "/proc/self/exe", &actions, NULL, (char *[]){READER_NAME, NULL},
                        (char *[]){NULL});

    int result = errno ? fail_errno(err, "start a reader") : 0;
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static int run_reader(int connection, const struct snapshot_ticket *ticket, struct error *err)
{
    AUTO_CLOSE int disk = -1;
    AUTO_CLOSE int other_disk = -1;
    pid_t reader;

    TRY(open_disk(ticket->snapshot_id, &disk, err));
    TRY(open_disk(ticket->other_id ?: ticket->snapshot_id, &other_disk, err));
    TRY(spawn_reader(connection, disk, other_disk, &reader, err));

    AUTO_WATCH struct event *watch = fiber_cancel_on_hangup(connection);
    int status;
    if (program_wait(reader, NO_DEADLINE, &status) < 0) {
        AUTO_SHIELD bool shield = fiber_shield();

        kill(reader, SIGKILL);
        if (program_wait(reader, NO_DEADLINE, &status) < 0)
            return fail(err, EIO, "the reader of the snapshot's disk could not be stopped");
    }

    AUTO_FREE char *description = program_describe_exit(status);
    return status == 0 ? 0 : fail(err, EIO, "the reader of the snapshot's disk %s", description);
}

static int check_ticket(const char *signature, struct digest expected, int64_t expires_us,
                        struct error *err)
{
    if (ticket_is_valid(signature, expected, expires_us))
        return 0;
    return fail(
        err, EKEYREJECTED,
        "the snapshot service refused the ticket: compare its ticket key and clock with the "
        "API's");
}

static void send_failure(struct stream *api, const struct error *err)
{
    struct error ignored;

    api->deadline = deadline_in(TICKET_TIMEOUT);
    if (frame_send(api, MESSAGE(failure, err->code == EUSERS ? EUSERS : EIO, err->message),
                   &ignored) < 0)
        return;
}

static void relay(void *argument)
{
    struct stream **ends = argument;

    stream_relay(ends[0], ends[1]);
}

/* A reader must not have the TLS keys, so this process decrypts and relays its traffic. */
static int run_reader_behind_tls(struct stream *api, const struct snapshot_ticket *ticket,
                                 struct error *err)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCKET_FLAGS, 0, pair) < 0)
        return fail_errno(err, "socketpair");

    AUTO_STREAM struct stream *relay_end = stream_new(pair[0]);
    AUTO_STREAM struct stream *reader_end = stream_new(pair[1]);
    struct stream *ends[] = {api, relay_end};
    api->deadline = NO_DEADLINE;

    AUTO_STOP struct fiber *relaying = fiber_start(relay, ends);
    if (run_reader(reader_end->fd, ticket, err) < 0)
        send_failure(reader_end, err);
    release_stream(&reader_end);
    fiber_await(relaying, deadline_in(TICKET_TIMEOUT));
    return 0;
}

static int serve_ticket(struct stream *api, struct error *err)
{
    AUTO_RECORD const void *frame = NULL;

    api->deadline = deadline_in(TICKET_TIMEOUT);
    TRY(data_path_accept(api, err));
    TRY(frame_receive(api, &frame, err));

    const struct context_ticket *context = RECORD_AS(context_ticket, frame);
    if (context) {
        TRY(check_ticket(context->signature, context_ticket_signature(context), context->expires_us,
                         err));
        return build_context_serve(api, context, err);
    }

    const struct snapshot_ticket *ticket = frame;
    TRY(frame_check(frame, TYPE(snapshot_ticket), err));
    TRY(check_ticket(ticket->signature, snapshot_ticket_signature(ticket), ticket->expires_us,
                     err));
    if (reader_count >= MAX_READERS)
        return fail(err, EUSERS, "the node is reading %d snapshots already", MAX_READERS);

    reader_count++;
    int result =
        api->transport ? run_reader_behind_tls(api, ticket, err) : run_reader(api->fd, ticket, err);
    reader_count--;
    return result;
}

static void serve(int connection, void *context UNUSED)
{
    AUTO_STREAM struct stream *api = stream_new(connection);
    struct error err;

    if (serve_ticket(api, &err) < 0)
        send_failure(api, &err);
}

static void accept_connections(void *argument UNUSED)
{
    socket_serve(listener, serve, NULL);
}

int server_start(struct error *err)
{
    TRY(bus_listen(SETTING_FILES_ADDRESS, &listener, err));
    address = data_path_address(listener);
    fiber_spawn(accept_connections, NULL);
    return 0;
}

const char *server_address(void)
{
    return address;
}
