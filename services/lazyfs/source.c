#include "services/lazyfs/source.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "common/storage/store.h"
#include "lib/async/fiber.h"
#include "lib/log.h"
#include "lib/net/socket.h"
#include "lib/os/file.h"
#include "schemas/codec/frame.h"

#define SLOW_AFTER SECONDS(1)
#define RETRY_MS 500

const char *const source_file_names[] = {
    [SOURCE_DISK] = FILE_DISK, [SOURCE_MEMORY] = FILE_MEMORY, [SOURCE_STATE] = FILE_STATE};

static const char *service_socket, *snapshot;
/* Each is -1 until the download has ended, and is then never closed. */
static atomic_int complete_files[SOURCE_FILE_COUNT] = {-1, -1, -1};

static pthread_mutex_t waiting_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t waiting_count;

void source_set_up(const char *socket_path, const char *snapshot_id)
{
    service_socket = socket_path;
    snapshot = snapshot_id;
}

/* `*is_waiting` says whether the calling thread is already counted as waiting. */
static void report_waiting(bool *is_waiting, const char *reason)
{
    struct error err;

    pthread_mutex_lock(&waiting_lock);
    waiting_count += !*is_waiting;
    *is_waiting = true;
    if (file_replace(VM_WAITING, (struct bytes){reason, strlen(reason)}, 0600, &err) < 0)
        log_warning("%s", err.message);
    pthread_mutex_unlock(&waiting_lock);
}

static void end_waiting(const bool *is_waiting)
{
    if (!*is_waiting)
        return;
    pthread_mutex_lock(&waiting_lock);
    if (--waiting_count == 0)
        unlink(VM_WAITING);
    pthread_mutex_unlock(&waiting_lock);
}

static int exchange(struct bytes request, struct buffer *reply, struct passed_fds *fds,
                    bool *is_waiting, struct error *err)
{
    AUTO_CLOSE int service = -1;

    TRY(socket_dial_unix(service_socket, SOCK_SEQPACKET, &service, err));
    TRY(socket_send_packet(service, request, NULL, err));
    if (!*is_waiting && fiber_wait_fd(service, POLLIN, deadline_in(SLOW_AFTER)) < 0)
        report_waiting(is_waiting, "object storage is slow");
    return socket_receive_packet(service, reply, fds, NO_DEADLINE, err);
}

static int request_range(enum source_file file, const struct file_range *range, bool *is_waiting,
                         int *fd, struct error *err)
{
    AUTO_BUFFER struct buffer request = {0};
    AUTO_BUFFER struct buffer packet = {0};
    AUTO_FDS struct passed_fds fds = {0};
    AUTO_RECORD const struct snapshot_file *reply = NULL;

    frame_encode(&request, MESSAGE(snapshot_read, snapshot, range));
    if (exchange(buffer_bytes(&request), &packet, &fds, is_waiting, err) < 0)
        return fail(err, ENOLINK, "the snapshot service is unreachable");
    TRY(frame_decode(buffer_bytes(&packet), &reply, err));
    TRY(frame_check(reply, TYPE(snapshot_file), err));
    if (fds.count != 1)
        return fail(err, EMFILE, "the snapshot service sent no file");
    *fd = take_fd(&fds.fds[0]);
    if (reply->is_complete) {
        AUTO_CLOSE int copy = fcntl(*fd, F_DUPFD_CLOEXEC, 0);

        if (atomic_compare_exchange_strong(&complete_files[file], &(int){-1}, copy))
            take_fd(&copy);
    }
    return 0;
}

/* Opens the file once the range has been downloaded. Only a request for no bytes can fail. */
static int open_range(enum source_file file, size_t length, off_t offset, int *fd,
                      struct error *err)
{
    const struct file_range range = {source_file_names[file], offset, (int64_t)length};
    AUTO(end_waiting) bool is_waiting = false;

    while (request_range(file, &range, &is_waiting, fd, err) < 0) {
        if (length == 0 && err->code == ENOENT)
            return failed(err);
        report_waiting(&is_waiting, err->message);
        fiber_sleep(RETRY_MS);
    }
    return 0;
}

int source_size(enum source_file file, off_t *size, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    int complete = complete_files[file];

    if (complete < 0)
        TRY(open_range(file, 0, 0, &fd, err));
    *size = lseek(complete < 0 ? fd : complete, 0, SEEK_END);
    return *size < 0 ? fail_errno(err, "%s", source_file_names[file]) : 0;
}

int source_read(enum source_file file, void *data, size_t length, off_t offset, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    int complete = complete_files[file];

    if (complete < 0)
        TRY(open_range(file, length, offset, &fd, err));
    return file_read_at(complete < 0 ? fd : complete, data, length, offset, err);
}
