#include "cli/supervisor/servers.h"

#include <libgen.h>
#include <pwd.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "cli/cluster/keys.h"
#include "cli/cluster/nats_auth.h"
#include "cli/supervisor/child.h"
#include "cli/supervisor/host.h"
#include "cli/supervisor/mount_namespace.h"
#include "cli/supervisor/state_directory.h"
#include "lib/alloc.h"
#include "lib/clock.h"
#include "lib/net/socket.h"
#include "lib/os/file.h"
#include "lib/os/program.h"
#include "lib/service/settings.h"

#define DATABASE_DIRECTORY MOUNTED_STATE "/" STATE_DATABASE
#define DATABASE_SOCKETS MOUNTED_STATE "/run/postgres"
#define NATS_DIRECTORY MOUNTED_STATE "/nats"
/*
 * NATS 2.9 can deadlock when a write finds the disk full, and then blocks every service. It has no
 * state that a sandbox needs, so it is restarted sooner than the other children.
 */
#define MAX_NATS_TIMEOUT SECONDS(30)

static int create_database(const char *postgres, const struct passwd *owner, struct error *err)
{
    const char *temporary = DATABASE_DIRECTORY ".new";
    AUTO_FREE char *directory = xstrdup(postgres);
    AUTO_FREE char *initdb = xasprintf("%s/initdb", dirname(directory));
    AUTO(child_free) struct child *child =
        child_new("initdb", owner->pw_uid, owner->pw_gid, SIGKILL,
                  TEXTS(initdb, "--pgdata", temporary, "--username=berth", "--auth=trust",
                        "--encoding=UTF8", "--locale=C", "--no-instructions", "--no-sync"));
    int status;
    pid_t pid;

    TRY(tree_remove(temporary, err));
    TRY(state_make_directory(temporary, owner->pw_uid, owner->pw_gid, 0700, err));
    TRY(child_start(child, &pid, err));
    if (program_wait(pid, NO_DEADLINE, &status) < 0 || status != 0)
        return fail(err, EIO, "initdb failed");
    TRY(program_run(TEXTS("sync", "--file-system", temporary), NULL, err));
    return rename(temporary, DATABASE_DIRECTORY) < 0 ? fail_errno(err, DATABASE_DIRECTORY) : 0;
}

/*
 * After a power cut, the process id in PostgreSQL's lock files may belong to another PostgreSQL on
 * this host, and our server would then refuse to start. Our own server is recognized by its working
 * directory. If in doubt, this returns false.
 */
static bool locks_are_stale(void)
{
    AUTO_FREE char *pid = file_read_line(DATABASE_DIRECTORY "/postmaster.pid");
    AUTO_FREE char *owner_path = xasprintf("/proc/%s/cwd", pid ?: "0");
    struct stat owner_directory, our_directory;

    if (stat(owner_path, &owner_directory) < 0)
        return errno == ENOENT;
    if (stat(DATABASE_DIRECTORY, &our_directory) < 0)
        return false;
    return owner_directory.st_dev != our_directory.st_dev ||
           owner_directory.st_ino != our_directory.st_ino;
}

static int remove_stale_locks(struct error *err)
{
    if (!locks_are_stale())
        return 0;
    TRY(tree_remove(DATABASE_DIRECTORY "/postmaster.pid", err));
    return tree_remove(DATABASE_SOCKETS, err);
}

/* pg_isready exits with 1 while the server is recovering. That can take long, and is not a hang. */
static struct child *database_probe(const char *postgres, const struct passwd *owner)
{
    AUTO_FREE char *directory = xstrdup(postgres);
    AUTO_FREE char *program = xasprintf("%s/pg_isready", dirname(directory));
    struct child *probe =
        child_new("pg_isready", owner->pw_uid, owner->pw_gid, SIGKILL,
                  TEXTS(program, "--quiet", "--timeout=0", "--host", (DATABASE_SOCKETS),
                        "--username=berth", "--dbname=postgres"));

    probe->max_healthy_status = 1;
    return probe;
}

/*
 * The server trusts every client. It listens only on a socket in a directory that is restricted to
 * the API and the scheduler.
 */
int servers_add_database(struct list *children, struct error *err)
{
    AUTO_FREE char *version = file_read_line(DATABASE_DIRECTORY "/PG_VERSION");
    AUTO_FREE char *postgres = host_find_postgres(version);
    const struct passwd *owner = getpwnam("postgres");

    if (!postgres || !owner)
        return fail(err, ENOENT,
                    "this stack's database needs the package postgresql-%s; install it",
                    version ?: "");
    if (!version)
        TRY(create_database(postgres, owner, err));
    TRY(remove_stale_locks(err));
    TRY(state_make_directory(DATABASE_SOCKETS, owner->pw_uid, CONTROL_USER, 0750, err));

    struct child *server = child_new(
        "postgres", owner->pw_uid, owner->pw_gid, SIGINT,
        TEXTS(postgres, "-D", (DATABASE_DIRECTORY), "-k", (DATABASE_SOCKETS),
              "--listen_addresses=", "--dynamic_shared_memory_type=mmap", "--log_checkpoints=off",
              "--log_error_verbosity=terse", "--log_min_error_statement=panic"));
    server->probe = database_probe(postgres, owner);
    server->forks_workers = true;
    list_add(children, server);
    setting_override(SETTING_DATABASE_URL, "host=" DATABASE_SOCKETS " user=berth dbname=postgres");
    return 0;
}

/* Listens on loopback, on a port that is free now. */
static int configure_private_nats(struct buffer *configuration, struct error *err)
{
    struct address loopback;

    TRY(address_parse(&loopback, "127.0.0.1", 0, err));

    AUTO_CLOSE int probe = -1;
    TRY(socket_listen(&loopback, &probe, err));
    buffer_printf(configuration, "listen: 127.0.0.1:%d\n", socket_port(probe));
    setting_take(SETTING_NATS_URL, xasprintf("nats://127.0.0.1:%d", socket_port(probe)));
    return 0;
}

static int configure_public_nats(struct buffer *configuration, struct error *err)
{
    TRY(keys_configure_public_nats(MOUNTED_SECRETS, NATS_DIRECTORY, NATS_DIRECTORY, configuration,
                                   err));
    if (chown(NATS_DIRECTORY "/server.key", NATS_USER, NATS_USER) < 0)
        return fail_errno(err, "the bus's key");
    return keys_write_invite_settings(MOUNTED_SECRETS, err);
}

/*
 * The probe uses loopback, because an unreachable advertised address does not mean that NATS hung.
 */
static struct child *nats_probe(void)
{
    AUTO_FREE char *credential = nats_auth_credential(NULL);
    struct child *probe = child_new("berth-probe", CONTROL_USER, CONTROL_USER, SIGKILL,
                                    TEXTS((MOUNTED_BIN "/berth-probe")));
    AUTO_FREE char *url = setting_given(SETTING_ADVERTISE)
                              ? xasprintf("tls://" LOOPBACK ":%s", setting_text(SETTING_BUS_PORT))
                              : xstrdup(setting_text(SETTING_NATS_URL));

    child_set_setting(probe, SETTING_NATS_URL, url);
    child_set_setting(probe, SETTING_NATS_CREDENTIAL, credential);
    child_set_setting(probe, SETTING_NATS_CA, setting_given(SETTING_NATS_CA));
    return probe;
}

int servers_add_nats(struct list *children, struct error *err)
{
    AUTO_FREE char *server = host_find_program("nats-server");
    AUTO_BUFFER struct buffer configuration = {0};

    TRY(state_make_directory(NATS_DIRECTORY, NATS_USER, NATS_USER, 0700, err));
    TRY(setting_given(SETTING_ADVERTISE) ? configure_public_nats(&configuration, err)
                                         : configure_private_nats(&configuration, err));
    /*
     * NATS derives its default limit from the free space, and so on a nearly full disk it would
     * refuse to keep the event history.
     */
    buffer_printf(&configuration,
                  "jetstream { store_dir: \"" NATS_DIRECTORY "\", max_file_store: 4GB }\n");
    nats_auth_configure(&configuration);
    TRY(file_replace(NATS_DIRECTORY "/server.conf", buffer_bytes(&configuration), 0644, err));

    struct child *child = child_new("nats-server", NATS_USER, NATS_USER, SIGINT,
                                    TEXTS(server, "--config", (NATS_DIRECTORY "/server.conf")));
    child->probe = nats_probe();
    child->timeout_ms = MIN(child->timeout_ms, MAX_NATS_TIMEOUT);
    list_add(children, child);
    return 0;
}
