#include "guest/agent/system/usage.h"

#include <sys/statvfs.h>

#include "common/procfs.h"
#include "lib/async/fiber.h"
#include "lib/os/file.h"

#define SAMPLE_INTERVAL SECONDS(5)
#define MAX_SAMPLES 720
/* A query takes a new sample if the latest is older than this. */
#define MAX_SAMPLE_AGE_US 1000000

static struct usage_sample samples[MAX_SAMPLES];
static size_t sample_count;

static char *read_text(const char *path)
{
    struct buffer text = {0};
    struct error err;

    if (file_read(path, MIB(1), &text, &err) < 0)
        buffer_done(&text);
    return buffer_take_text(&text);
}

static void take_sample(void)
{
    static int64_t last_at_us, last_cpu_us;
    AUTO_FREE char *stat = read_text("/proc/stat");
    AUTO_FREE char *memory = read_text("/proc/meminfo");
    int64_t at_us = now_us(), cpu_us = procfs_cpu_us(stat);
    int64_t memory_total = KIB(procfs_number(memory, "MemTotal:", 0));
    struct statvfs disk = {0};

    statvfs("/", &disk);
    samples[sample_count++ % MAX_SAMPLES] = (struct usage_sample){
        .time_us = wall_us(),
        .cpu_millicores = (cpu_us - last_cpu_us) * 1000 / (at_us - last_at_us ?: 1),
        .memory_used = memory_total - KIB(procfs_number(memory, "MemAvailable:", 0)),
        .memory_cached = KIB(procfs_number(memory, "\nCached:", 0)),
        .memory_total = memory_total,
        .disk_used = (int64_t)((disk.f_blocks - disk.f_bfree) * disk.f_frsize),
        .disk_total = (int64_t)(disk.f_blocks * disk.f_frsize),
    };
    last_at_us = at_us;
    last_cpu_us = cpu_us;
}

static void sample_periodically(void *argument UNUSED)
{
    do
        take_sample();
    while (fiber_sleep(SAMPLE_INTERVAL) == 0);
}

void usage_start(void)
{
    fiber_spawn(sample_periodically, NULL);
}

int serve_usage_query(struct call *call, struct error *err)
{
    const struct usage_query *request = call->request;
    int64_t newest_us = samples[(sample_count - 1) % MAX_SAMPLES].time_us;
    AUTO_BUFFER struct buffer frames = {0};

    if (newest_us < request->since_us || newest_us < wall_us() - MAX_SAMPLE_AGE_US)
        take_sample();
    for (size_t i = sample_count > MAX_SAMPLES ? sample_count - MAX_SAMPLES : 0; i < sample_count;
         i++)
        if (samples[i % MAX_SAMPLES].time_us >= request->since_us)
            frame_append(&frames, MESSAGE_OF(usage_sample, &samples[i % MAX_SAMPLES]));
    frame_append(&frames, MESSAGE(done));
    return stream_write(call->stream, frames.data, frames.length, err);
}
