#include "services/node/sandbox/vm_record.h"

#include <sys/stat.h>

#include "common/storage/store.h"
#include "lib/alloc.h"
#include "lib/async/worker.h"
#include "lib/log.h"
#include "lib/os/file.h"

struct replacement {
    const char *path;
    struct bytes content;
};

static int replace_durably(void *argument, struct error *err)
{
    const struct replacement *replacement = argument;

    return file_replace_durably(replacement->path, replacement->content, 0644, err);
}

int vm_record_save(const struct vm *vm, const struct vm_record *record, struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_VMS, vm->id.text, VM_RECORD);
    AUTO_BUFFER struct buffer encoded = {0};

    if (!vm->record_is_durable)
        return record_save(path, MESSAGE_OF(vm_record, record), err);
    record_encode(&encoded, MESSAGE_OF(vm_record, record));
    return worker_run(replace_durably, &(struct replacement){path, buffer_bytes(&encoded)}, err);
}

/* On btrfs this also makes the file's name durable. */
static int flush_file(void *path, struct error *err)
{
    return file_flush(path, err);
}

void vm_record_flush_first(struct vm *vm)
{
    AUTO_FREE char *path = store_path(STORE_VMS, vm->id.text, VM_RECORD);
    struct error err;

    if (worker_run(flush_file, path, &err) < 0)
        log_error("%s would not outlive a power cut: %s", vm->id.text, err.message);
    vm->record_is_durable = true;
    condition_broadcast(&vm->record_flushed);
}

int vm_record_load(const char *vm_id, const struct vm_record **record, struct error *err)
{
    AUTO_FREE char *path = store_path(STORE_VMS, vm_id, VM_RECORD);
    struct stat status;

    if (stat(path, &status) < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : fail_errno(err, "%s", path);
    return status.st_size == 0 ? 0 : record_load(TYPE(vm_record), path, record, err);
}
