#include "guest/agent/system/refresh.h"

#include <fcntl.h>
#include <linux/random.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <time.h>

#include "guest/agent/process/freeze.h"
#include "guest/agent/system/network.h"
#include "guest/agent/system/systemd.h"
#include "lib/alloc.h"
#include "lib/log.h"
#include "lib/os/file.h"
#include "lib/text.h"

/* Debian's address for a host's own name. The agent owns this line of /etc/hosts. */
#define OWN_NAME_ADDRESS "127.0.1.1"

static int reseed(struct bytes entropy, struct error *err)
{
    AUTO_CLOSE int device = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    AUTO_FREE struct rand_pool_info *pool = xmalloc(sizeof(*pool) + entropy.length);

    pool->entropy_count = (int)entropy.length * 8;
    pool->buf_size = (int)entropy.length;
    memcpy(pool->buf, entropy.data, entropy.length);
    if (ioctl(device, RNDADDENTROPY, pool) < 0 || ioctl(device, RNDRESEEDCRNG) < 0)
        return fail_errno(err, "reseed the kernel");
    return 0;
}

/* Overwrites in place, which needs no new block, so it is quick and works on a full disk. */
static int overwrite(const char *path, const char *text, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0644);
    off_t length = (off_t)strlen(text);

    if (fd < 0 || file_write_all(fd, text, length, err) < 0 ||
        (lseek(fd, 0, SEEK_END) > length && ftruncate(fd, length) < 0))
        return fail_errno(err, "%s", path);
    return 0;
}

static int write_line(const char *path, const char *value, struct error *err)
{
    char line[256];

    return overwrite(path, FORMAT(line, "%s\n", value), err);
}

static int write_hosts(const char *hostname, struct error *err)
{
    AUTO_BUFFER struct buffer old = {0};
    AUTO_BUFFER struct buffer new = {0};

    if (file_read("/etc/hosts", MIB(16), &old, err) < 0 && err->code != ENOENT)
        return failed(err);
    if (old.length == 0)
        buffer_printf(&old, "127.0.0.1\tlocalhost\n::1\tlocalhost\n");
    for (char *rest = old.data, *line; rest && *rest && (line = strsep(&rest, "\n"));)
        if (!text_after(line, OWN_NAME_ADDRESS "\t"))
            buffer_printf(&new, "%s\n", line);
    buffer_printf(&new, OWN_NAME_ADDRESS "\t%s\n", hostname);
    return overwrite("/etc/hosts", new.data, err);
}

/*
 * Failures are only logged, because files that the guest has damaged must not stop it from waking.
 */
static void write_identity(const struct refresh *request)
{
    struct error err;

    if (request->machine_id && systemd_link_journal(request->machine_id, &err) < 0)
        log_warning("%s", err.message);
    if (request->machine_id && write_line(MACHINE_ID_FILE, request->machine_id, &err) < 0)
        log_warning("%s", err.message);
    if (write_line("/etc/hostname", request->hostname, &err) < 0 ||
        write_hosts(request->hostname, &err) < 0)
        log_warning("%s", err.message);
}

static bool has_hostname(const char *hostname)
{
    struct utsname system;

    return uname(&system) == 0 && text_equal(system.nodename, hostname);
}

int serve_refresh(struct call *call, struct error *err)
{
    const struct refresh *request = call->request;
    struct timespec now = {request->time_us / 1000000, request->time_us % 1000000 * 1000};
    bool renamed = request->hostname && !has_hostname(request->hostname);

    if (clock_settime(CLOCK_REALTIME, &now) < 0)
        return fail_errno(err, "set the clock");
    if (request->entropy.length)
        TRY(reseed(request->entropy, err));
    if (renamed && sethostname(request->hostname, strlen(request->hostname)) < 0)
        return fail_errno(err, "set the host name");
    if (request->drop_connections)
        TRY(network_reset_connections(call->stream->fd, err));

    if (request->keep_frozen)
        freeze_restart_timeout();
    else if (!renamed)
        freeze_thaw();

    /* Reply before writing the files. No other request is served until they are written. */
    int result = call_send_done(call, 0, err);
    if (renamed) {
        write_identity(request);
        freeze_thaw();
    }
    return result;
}

int serve_flush(struct call *call, struct error *err)
{
    sync();
    return call_send_done(call, 0, err);
}
