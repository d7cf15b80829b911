/*
 * Measures the memory of Berth's services while idle, and while a large file passes through them.
 */
#include <sys/param.h>

#include "cli/bench/benchmarks.h"
#include "cli/bench/processes.h"
#include "cli/client/client.h"
#include "cli/client/sandbox.h"
#include "lib/clock.h"
#include "lib/os/file.h"

#define TRANSFER_MIB 1024

static int transfer(struct bench *bench, const char *sandbox_id, struct error *err)
{
    const char *path = API_PATH("/sandboxes/%s/files?path=large", sandbox_id);
    AUTO_FCLOSE FILE *zeros = tmpfile();
    AUTO_FCLOSE FILE *null_device = fopen("/dev/null", "we");

    if (!zeros || !null_device || ftruncate(fileno(zeros), MIB(TRANSFER_MIB)) < 0)
        return fail_errno(err, "make a file to send");

    int64_t started_at = now_us();
    TRY(client_call((struct api_request){"PUT", path, .upload_file = zeros}, err));
    bench_report_one(bench, "upload of 1 GiB", "MiB/s",
                     TRANSFER_MIB * 1e6 / (double)(now_us() - started_at));
    started_at = now_us();
    TRY(client_call((struct api_request){"GET", path, .download = null_device}, err));
    bench_report_one(bench, "download of 1 GiB", "MiB/s",
                     TRANSFER_MIB * 1e6 / (double)(now_us() - started_at));
    return 0;
}

int bench_memory(struct bench *bench, struct error *err)
{
    AUTO_OWNING_LIST struct list pids = {0};
    AUTO_SAMPLES struct samples before = {0};
    AUTO_SANDBOX struct id id = {""};

    TRY(sandbox_create(&(struct create_options){0}, &id, err));
    TRY(bench_wait_for_pools(err));
    if (bench->state)
        processes_of_services(&pids);

    double idle = processes_memory_mib(&pids), growth = 0;
    for (size_t i = 0; i < pids.count; i++) {
        char path[64];

        /* Writing 5 resets the peak (VmHWM) to the current size. */
        TRY(file_write_control(FORMAT(path, "/proc/%s/clear_refs", (char *)pids.items[i]), "5",
                               err));
        samples_add(&before, process_mib(pids.items[i], "status", "VmRSS:"));
    }
    TRY(transfer(bench, id.text, err));
    for (size_t i = 0; i < before.count; i++)
        growth = MAX(growth, process_mib(pids.items[i], "status", "VmHWM:") - before.values[i]);
    if (pids.count) {
        bench_report_one(bench, "all services when idle (PSS)", "MiB", idle);
        bench_report_one(bench, "largest growth of a service in those transfers", "MiB", growth);
    }
    return 0;
}
