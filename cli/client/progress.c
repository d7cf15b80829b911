#include "cli/client/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "cli/client/size.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/text.h"

#define QUIET_SECONDS 2
#define MIN_SHOWN_BYTES MIB(1)
#define ERASE_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;
static const char *shown_label; /* NULL unless `drawer` is running */
static bool is_drawn;
static pthread_t drawer;
static FILE *real_stderr;
static _Atomic int64_t bytes_moved;

static void erase_line(void)
{
    if (is_drawn)
        dprintf(STDERR_FILENO, ERASE_LINE);
    is_drawn = false;
}

static void draw_line(int seconds)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    AUTO_FREE char *size = bytes_moved >= MIN_SHOWN_BYTES ? format_size(bytes_moved) : NULL;
    struct winsize window = {0};
    char line[128];

    if (foreground >= 0 && foreground != getpgrp())
        return;
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    FORMAT(line, "%s... %d s%s%s", shown_label, seconds, size ? ", " : "", size ?: "");
    /* A line that wraps could not be erased. */
    dprintf(STDERR_FILENO, ERASE_LINE "%.*s", (window.ws_col ?: 80) - 1, line);
    is_drawn = true;
}

static void *draw_each_second(void *argument UNUSED)
{
    int64_t started_at = now_ms();

    pthread_mutex_lock(&lock);
    while (shown_label) {
        int seconds = (int)((now_ms() - started_at) / SECONDS(1));
        struct timespec next;

        if (seconds >= QUIET_SECONDS)
            draw_line(seconds);
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_sec++;
        pthread_cond_clockwait(&ended, &lock, CLOCK_MONOTONIC, &next);
    }
    erase_line();
    pthread_mutex_unlock(&lock);
    return NULL;
}

static ssize_t write_message(void *cookie UNUSED, const char *data, size_t length)
{
    pthread_mutex_lock(&lock);
    erase_line();

    ssize_t written = write(STDERR_FILENO, data, length);
    pthread_mutex_unlock(&lock);
    return written < 0 ? 0 : written;
}

/* Returns a stream to stand in for stderr, which erases the line before each message. */
static FILE *erasing_stream(void)
{
    static FILE *stream;

    if (!stream) {
        stream = check_allocation(
            fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_message}));
        setvbuf(stream, NULL, _IONBF, 0);
    }
    return stream;
}

bool progress_begin(const char *label)
{
    sigset_t all, previous;

    if (!label || gettid() != getpid() || shown_label || !isatty(STDERR_FILENO) ||
        text_equal(getenv("TERM"), "dumb"))
        return false;
    shown_label = label;
    bytes_moved = 0;
    /* Signals are for the threads that do the work. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    if (pthread_create(&drawer, NULL, draw_each_second, NULL) != 0)
        shown_label = NULL;
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!shown_label)
        return false;
    real_stderr = stderr;
    stderr = erasing_stream();
    return true;
}

void progress_end(bool *began)
{
    if (!*began)
        return;
    *began = false;
    pthread_mutex_lock(&lock);
    shown_label = NULL;
    pthread_cond_signal(&ended);
    pthread_mutex_unlock(&lock);
    pthread_join(drawer, NULL);
    stderr = real_stderr;
}

bool stdout_is_file(void)
{
    struct stat status;

    return fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode);
}

void progress_add_bytes(int64_t count)
{
    bytes_moved += count;
}
