#include "services/node/start/preload_memory.h"

#include <fcntl.h>
#include <sys/param.h>

#include "common/storage/store.h"
#include "lib/async/fiber.h"
#include "lib/async/worker.h"
#include "lib/log.h"

/*
 * Counted from the lowest address, this covers the kernel, and all of a guest that has done little.
 */
#define MAX_PRELOAD_SIZE MIB(96)
/* The kernel truncates a longer readahead request. */
#define REQUEST_SIZE KIB(128)

static int read_ahead(void *path, struct error *err UNUSED)
{
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    off_t offset = 0, hole = 0;

    for (off_t requested = 0, length; requested < MAX_PRELOAD_SIZE;
         requested += length, offset += length) {
        if (offset == hole && ((offset = lseek(memory, offset, SEEK_DATA)) < 0 ||
                               (hole = lseek(memory, offset, SEEK_HOLE)) < 0))
            break;
        length = MIN(hole - offset, REQUEST_SIZE);
        posix_fadvise(memory, offset, length, POSIX_FADV_WILLNEED);
    }
    return 0;
}

static void preload(void *argument)
{
    AUTO_FREE char *path = argument;
    struct error err;

    if (worker_run(read_ahead, path, &err) < 0)
        log_warning("%s", err.message);
}

void preload_memory(const char *snapshot_id)
{
    fiber_spawn(preload, store_path(STORE_SNAPSHOTS, snapshot_id, FILE_MEMORY));
}
