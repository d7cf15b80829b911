#include "services/snapshots/lazy/read_server.h"

#include "common/storage/store.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/net/socket.h"
#include "schemas/codec/frame.h"
#include "services/snapshots/lazy/prefetch.h"
#include "services/snapshots/store/download.h"

#define REQUEST_TIMEOUT SECONDS(10)
#define LISTEN_RETRY_MS SECONDS(5)

static int listener = -1;

static int answer(int connection, struct buffer *reply, struct passed_fds *fds, struct error *err)
{
    AUTO_BUFFER struct buffer packet = {0};
    AUTO_RECORD const struct snapshot_read *read = NULL;
    AUTO_UNPIN struct cache_pin pin = {0};
    AUTO_DOWNLOAD struct download *download = NULL;
    int fd;

    TRY(socket_receive_packet(connection, &packet, NULL, deadline_in(REQUEST_TIMEOUT), err));
    TRY(frame_decode(buffer_bytes(&packet), &read, err));
    TRY(frame_check(read, TYPE(snapshot_read), err));
    TRY(download_open(&pin, read->snapshot_id, &download, err));
    if (download) {
        download_keep(download);
        prefetch_record(read);
        TRY(download_ranges(download, (const struct file_range *[]){read->range, NULL}, err));
        TRY(download_open_file(download, read->range->name, &fd, err));
    } else {
        TRY(store_open_file(read->snapshot_id, read->range->name, &fd, err));
    }
    passed_fds_add(fds, fd);
    frame_encode(reply, MESSAGE(snapshot_file, .is_complete = !download));
    return 0;
}

static void serve(int accepted, void *context UNUSED)
{
    AUTO_CLOSE int connection = accepted;
    AUTO_BUFFER struct buffer reply = {0};
    AUTO_FDS struct passed_fds fds = {0};
    struct error err;

    if (answer(connection, &reply, &fds, &err) < 0)
        frame_encode(&reply, MESSAGE(failure, err.code, err.message));
    if (socket_send_packet(connection, buffer_bytes(&reply), &fds, &err) < 0 && err.code != EPIPE)
        log_warning("%s", err.message);
}

void read_server_loop(void *argument UNUSED)
{
    AUTO_FREE char *path = store_path(STORE_READ_SOCKET, NULL, NULL);
    struct error err;

    while (socket_listen_unix(path, SOCK_SEQPACKET, &listener, &err) < 0) {
        log_warning("%s", err.message);
        fiber_sleep(LISTEN_RETRY_MS);
    }
    socket_serve(listener, serve, NULL);
}

bool read_server_is_listening(void)
{
    return listener >= 0;
}
